import type { Space } from "../../profile/spaces.ts";
import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";

/** Something worth changing. Over several processes, its figures are those of the one where it matters most. */
export interface Finding extends Place {
  rule: string;
  /** Null for memory that is not allocated: variables and stacks. */
  space: Space | null;
  evidence: string;
  advice: string;
  savingBytes: number | null;
  savingNs: number | null;
  /** Its counts come from sampling. */
  estimated: boolean;
}

export type Rule = (selection: Selection) => Promise<Finding[]>;

export type Language = "fortran" | "python" | "c++" | "rust" | "c";

const EXTENSIONS: [RegExp, Language][] = [
  [/\.(?:f|for|f\d\d|cuf)$/i, "fortran"],
  [/\.(?:pyw?|ipynb)$|^<\w+>$/, "python"],
  [/\.(?:cc|cpp|cxx|c\+\+|C|hh|hpp|hxx|cu|cuh)$/, "c++"],
  [/\.rs$/, "rust"],
];

/** Advice differs by language. C stands for any that is not recognised. */
export function languageOf(code: {
  file: string | null;
  kind?: string;
  function?: string | null;
  inRustBinary?: boolean;
}): Language {
  const { file, kind } = code;
  if (kind === "python") return "python";
  if (file === null && code.inRustBinary) return "rust";
  // Only C++ has a function's parameters in its symbol.
  if (file === null && /\w\(/.test(code.function ?? "")) return "c++";
  return EXTENSIONS.find(([pattern]) => pattern.test(file ?? ""))?.[1] ?? "c";
}
