import hljs from "highlight.js/lib/core";
import cpp from "highlight.js/lib/languages/cpp";
import fortran from "highlight.js/lib/languages/fortran";
import python from "highlight.js/lib/languages/python";
import rust from "highlight.js/lib/languages/rust";
import { languageOf } from "../../../../analysis/findings/finding.ts";

export type Token = [text: string, kind: string];

const CUDA_WORDS = [
  "__global__",
  "__device__",
  "__host__",
  "__shared__",
  "__constant__",
  "__managed__",
  "__restrict__",
];

// The C++ grammar also serves C, CUDA, and headers that could be any of them.
hljs.registerLanguage("c++", (api) => {
  const grammar = cpp(api);
  (grammar.keywords as { keyword: string[] }).keyword.push(...CUDA_WORDS);
  return { ...grammar, aliases: ["c"] };
});
for (const [name, grammar] of Object.entries({ fortran, python, rust })) hljs.registerLanguage(name, grammar);

/** Colouring more than this takes seconds. */
const LONGEST_COLOURED = 400_000;
const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

/** The tokens of each line. The library's markup is read back here, so that none of it ever reaches the page. */
export function highlight(file: string, source: string): Token[][] {
  const text = source.replace(/\n$/, "");
  if (text.length > LONGEST_COLOURED) return text.split("\n").map((line) => [[line, ""]]);
  const { value } = hljs.highlight(text, { language: languageOf({ file }), ignoreIllegals: true });
  const lines: Token[][] = [[]];
  const kinds: string[] = [];
  for (const [piece, kind] of value.matchAll(/<span class="(?:hljs-)?([^"]*)">|<\/span>|\n|[^<\n]+/g)) {
    if (kind !== undefined) kinds.push(kind.split(" ")[0]!);
    else if (piece === "</span>") kinds.pop();
    else if (piece === "\n") lines.push([]);
    else lines.at(-1)!.push([piece.replace(/&[^;]+;/g, (entity) => ENTITIES[entity]!), kinds.at(-1) ?? ""]);
  }
  return lines;
}
