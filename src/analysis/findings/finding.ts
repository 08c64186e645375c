import { isCell } from "../../profile/cells.ts";
import type { Space } from "../../profile/spaces.ts";
import { plainName } from "../function-name.ts";
import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import type { TopQuestion } from "../top-question.ts";
import type { RuleId } from "./index.ts";

/** The options of `top` whose table shows a finding's point. */
export type Question = Pick<TopQuestion, "by" | "space" | "sort" | "at">;

export interface RuleDescription {
  /** What the rule finds, in a sentence that holds for any program. */
  description: string;
  /** How much it takes for a finding, for the manual. */
  threshold: string;
  question: Question;
  /** What it finds may only be the sign of another finding at the same line, and so never stands for that one. */
  isSymptom?: true;
}

/** The descriptions of rules whose point one view shows. */
export function shownBy<Id extends string>(
  by: Question["by"],
  rules: Record<Id, [description: string, threshold: string]>,
): Record<Id, RuleDescription> {
  const described = Object.entries<string[]>(rules).map(([id, [description, threshold]]) => [
    id,
    { description, threshold, question: { by } },
  ]);
  return Object.fromEntries(described);
}

/** Something worth changing. Over several processes, its figures are those of the one where it matters most. */
export interface Finding extends Place, Pick<RuleDescription, "description" | "question"> {
  rule: RuleId;
  /** Null for memory that is not allocated: variables and stacks. */
  space: Space | null;
  /** Null where it is about the code rather than about one process. */
  processId: number | null;
  /** The moment that it tells of, if it is about one. */
  timeNs: number | null;
  /** Who keeps the memory, as `top --by holder` names it, where a scan has told that. */
  holder: string | null;
  evidence: string;
  advice: string;
  savingBytes: number | null;
  savingNs: number | null;
  /** Its counts come from sampling. */
  estimated: boolean;
}

/** A finding as its rule gives it. The rest follows from the rule's description. */
export type Found = Omit<Finding, keyof RuleDescription | "timeNs" | "holder"> & {
  timeNs?: number;
  holder?: string | null;
  question?: Partial<Question>;
};

export type Rule = (selection: Selection) => Promise<Found[]>;

export async function applyAll(rules: Rule[], selection: Selection): Promise<Found[]> {
  const findings: Found[] = [];
  for (const rule of rules) findings.push(...(await rule(selection)));
  return findings;
}

export const isSameLine = (a: Found, b: Found): boolean =>
  (["space", "function", "file", "line"] as const).every((key) => a[key] === b[key]);

/** "fill (grid.c:12)". */
export function nameOfLine({ function: name, file, line }: Place): string {
  return plainName(name ?? "") + (file ? ` (${file.split("/").at(-1)}${line ? `:${line}` : ""})` : "");
}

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
  if (kind === "python" || isCell(file)) return "python";
  if (file === null && code.inRustBinary) return "rust";
  // Only C++ has a function's parameters in its symbol.
  if (file === null && /\w\(/.test(code.function ?? "")) return "c++";
  return EXTENSIONS.find(([pattern]) => pattern.test(file ?? ""))?.[1] ?? "c";
}
