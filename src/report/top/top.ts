import { isNumaQuestion } from "../../analysis/numa/views.ts";
import type { Selection } from "../../analysis/selection.ts";
import type { Place } from "../../analysis/sites.ts";
import type { TopTable } from "../../analysis/top.ts";
import type { TopQuestion, View } from "../../analysis/top-question.ts";
import { formatDuration } from "../../analysis/units.ts";
import { unfreedTitle } from "../names.ts";
import { table } from "../table.ts";
import type { Terminal } from "../terminal.ts";
import { joinBlocks, paragraph } from "../text.ts";
import { ACCESS_TITLES } from "./access-columns.ts";
import { GPU_TITLES } from "./gpu-columns.ts";
import { numaTitle } from "./numa-columns.ts";
import { stackPrinter } from "./stack.ts";
import { topColumns } from "./top-columns.ts";

/** These belong to no space. */
const TITLES: Partial<Record<View, string>> = {
  variable: "Global and thread-local variables",
  binary: "Static data by binary",
  "stack-use": "The deepest stack of each thread, by function",
  ...GPU_TITLES,
  ...ACCESS_TITLES,
};

const LEGENDS: [RegExp, string][] = [
  [/~\d/, "~ estimated from a sample"],
  [/≤\d/, "≤ a bound, since its stacks may peak at different times"],
  [/≥\d/, "≥ at least"],
];

export function renderTop(terminal: Terminal, selection: Selection, question: TopQuestion, all: TopTable): string {
  const top = question.at !== undefined && all.sort === "liveBytes" ? withoutEmpty(all) : all;
  if (top.rows.length === 0) return joinBlocks([paragraph(whyEmpty(selection, question, top), terminal.width)]);
  const lines = topBlock(terminal, selection, question, top);
  const notes = LEGENDS.filter(([mark]) => lines.some((line) => mark.test(line))).map(([, legend]) => legend);
  if (selection.processes.length > 1 && lines[1]!.includes("at peak") && question.by !== "process")
    notes.push("at peak: in the process with the largest peak; --process or --rank picks another");
  if (top.isCut) notes.push("--limit 0 shows all rows");
  return joinBlocks([lines, notes.length > 0 ? paragraph(notes.join(" · "), terminal.width).map(terminal.dim) : []]);
}

/** The text shows only what is live at a moment. JSON also has what each row had allocated by then. */
function withoutEmpty(top: TopTable): TopTable {
  const rows = top.rows.filter(({ liveBytes }) => liveBytes !== 0);
  return { ...top, rows, isCut: top.isCut && rows.length === top.rows.length };
}

/** A title and its table. */
export function topBlock(terminal: Terminal, selection: Selection, question: TopQuestion, top: TopTable): string[] {
  const { processes, originNs } = selection;
  const columns = topColumns(question, {
    terminal,
    top,
    originNs,
    unfreed: unfreedTitle(processes),
    estimated: selection.isEstimated(top.space),
    severalProcesses: processes.length > 1,
  });
  const [titles, ...rows] = table(terminal, columns, top.rows, "  ");
  const stackLines = stackPrinter(terminal, selection.options);
  const body = rows.flatMap((row, index) => [row, ...stackLines((top.rows[index]!.stack ?? []) as Place[])]);
  const notes = (top.notes ?? []).flatMap((note) => paragraph(note, terminal.width, "  ").map(terminal.dim));
  return [title(terminal, selection, question, top), titles!].concat(body, notes);
}

function title(
  { bold, dim }: Terminal,
  selection: Selection,
  question: TopQuestion,
  { space, window, rows }: TopTable,
): string {
  if (isNumaQuestion(question)) return bold(numaTitle(question, rows));
  const { by, inclusive, at } = question;
  const { originNs, processes } = selection;
  const subject = TITLES[by] ?? `${space} by ${by.replaceAll("-", " ")}${inclusive ? ", inclusive" : ""}`;
  if (!window) return bold(subject);
  const time = (ns: number): string => formatDuration(Math.max(ns - originNs, 0));
  const when =
    at === undefined ? `from ${time(window.fromNs ?? 0)} to ${time(window.toNs)}` : `at ${time(window.toNs)}`;
  if (window.isExact) return bold(`${subject}, ${when}`) + dim("  exact");
  const exact = window.endsAtPeak && processes.length === 1 ? "; live bytes are those of the peak itself" : "";
  return bold(`${subject}, ${when}`) + dim(`  resolution ${formatDuration(window.resolutionNs)}${exact}`);
}

function whyEmpty({ spaces }: Selection, question: TopQuestion, { space, window, notes = [] }: TopTable): string {
  const { by } = question;
  if (by in TITLES || isNumaQuestion(question)) return [`The profile has nothing for --by ${by}.`, ...notes].join(" ");
  if (spaces.includes(space)) return `Nothing in ${space} ${window ? "at that time" : `for --by ${by}`}.`;
  return `Nothing was recorded in ${space}.${spaces.length > 0 ? ` The profile has ${spaces.join(", ")}.` : ""}`;
}
