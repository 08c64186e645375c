/** What `tidemark scan` prints. */
import type { Blame } from "../analysis/blame/blame.ts";
import { findAll } from "../analysis/findings/index.ts";
import { unjudgedProcesses } from "../analysis/host/scans.ts";
import type { Selection } from "../analysis/selection.ts";
import { type TopTable, topTable } from "../analysis/top.ts";
import type { TopQuestion } from "../analysis/top-question.ts";
import { gauges } from "../analysis/totals.ts";
import { HOST_SPACES } from "../profile/spaces.ts";
import { findingsBlock } from "./findings.ts";
import type { Terminal } from "./terminal.ts";
import { harmlessJson, joinBlocks, paragraph } from "./text.ts";
import { topBlock } from "./top/top.ts";

const MOST_ROWS = 10;

async function scanned(selection: Selection, blame: Blame | undefined, limit: number) {
  const lost: [TopQuestion, TopTable][] = [];
  const held: [TopQuestion, TopTable][] = [];
  for (const space of selection.spaces.filter((each) => HOST_SPACES.includes(each))) {
    const byLine: TopQuestion = { by: "line", sort: "lostBytes", space, blame, limit };
    const byHolder: TopQuestion = { by: "holder", space, blame, limit };
    const lines = await topTable(selection, byLine);
    lost.push([byLine, { ...lines, rows: lines.rows.filter(({ lostCount }) => lostCount) }]);
    held.push([byHolder, await topTable(selection, byHolder)]);
  }
  const findings = (await findAll(selection)).filter(({ rule }) =>
    ["leak", "growth", "reference-cycle"].includes(rule),
  );
  // A running process is judged only up to its scan, which is no news here.
  const unjudged = (await unjudgedProcesses(selection, await gauges(selection))).filter(
    ({ reason }) => reason !== "running",
  );
  return { lost, held, findings, unjudged };
}

export async function scanJson(selection: Selection, blame?: Blame): Promise<string> {
  const { lost, held, findings, unjudged } = await scanned(selection, blame, 0);
  const rowsOf = (tables: typeof lost) =>
    tables.flatMap(([, { space, rows }]) => rows.map((row) => ({ space, ...row })));
  return harmlessJson({ lost: rowsOf(lost), holders: rowsOf(held), findings, unjudged });
}

export async function renderScan(terminal: Terminal, selection: Selection, blame?: Blame): Promise<string> {
  const { lost, held, findings, unjudged } = await scanned(selection, blame, MOST_ROWS);
  const blocksOf = (tables: typeof lost) =>
    tables.flatMap(([question, table]) =>
      table.rows.length > 0 ? [topBlock(terminal, selection, question, table)] : [],
    );
  const losses = blocksOf(lost);
  return joinBlocks([
    ...(losses.length > 0 || unjudged.length > 0 ? losses : [["Nothing is lost."]]),
    ...blocksOf(held),
    findings.length > 0 ? findingsBlock(terminal, findings, MOST_ROWS) : [],
    unjudged.flatMap(({ message }) => paragraph(message, terminal.width).map(terminal.warning)),
  ]);
}
