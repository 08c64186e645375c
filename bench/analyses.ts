/** Every analysis on some rows and on ten times as many. They run in this process, so that its start is left out. */
import { mkdtempSync, rmSync } from "node:fs";
import { compare } from "../src/analysis/compare/compare.ts";
import { measure } from "../src/analysis/compare/measure.ts";
import { recorded } from "../src/analysis/gpu/scope.ts";
import { Selection } from "../src/analysis/selection.ts";
import { topTable } from "../src/analysis/top.ts";
import { type TopQuestion, VIEWS } from "../src/analysis/top-question.ts";
import { viewOf } from "../src/analysis/views/index.ts";
import { openProfile } from "../src/capture/finish/open-profile.ts";
import { exporter as callgrind } from "../src/formats/export/callgrind.ts";
import { exporter as chrome } from "../src/formats/export/chrome.ts";
import { exporter as csv } from "../src/formats/export/csv.ts";
import type { Exporter } from "../src/formats/export/exporter.ts";
import { exporter as folded } from "../src/formats/export/folded.ts";
import { exporter as massif } from "../src/formats/export/massif.ts";
import { exporter as pprof } from "../src/formats/export/pprof.ts";
import { exporter as speedscope } from "../src/formats/export/speedscope.ts";
import { hasBlocks } from "../src/profile/spaces.ts";
import { renderReport } from "../src/report/report.ts";
import { terminalOf } from "../src/report/terminal.ts";
import { DATASETS, type DatasetName } from "../src/viewer/datasets/index.ts";
import type { Choice } from "./benchmarks.ts";
import { costOf, demand, PROFILE, printRow, TIDEMARK, times } from "./measure.ts";
import { AXES, type Axis, copiesFor, SEEDS, writeRepeated } from "./repeated-profile.ts";

type Analysis = (selection: Selection) => Promise<unknown>;

/** Linear work with no start to pay for gives ten, and up to fifteen in a noisy round. Quadratic work gives a hundred. */
const LARGEST_RATIO = 20;
/** The ratio of anything quicker is mostly noise. */
const LEAST_SECONDS = 0.5;
const SHOWN = 2;
const USUAL_ROWS = 30_000;

const EXPORTS = { callgrind, chrome, csv, folded, massif, pprof, speedscope };
/** These need what only the built command has. */
const EXPORTS_BY_COMMAND = ["html", "nsys-sqlite"];

const inEverySpace =
  (ask: (selection: Selection, space: Selection["spaces"][number]) => Promise<unknown>): Analysis =>
  async (selection) => {
    for (const space of selection.spaces) await ask(selection, space);
  };

function top(question: TopQuestion): Analysis {
  const { title, ofPages } = viewOf(question);
  if (question.sort || title) return (selection) => topTable(selection, question);
  return inEverySpace(async (selection, space) => {
    if (ofPages || hasBlocks(space)) await topTable(selection, { ...question, space });
  });
}

function exported(exporter: Exporter): Analysis {
  return async (selection) => {
    const job = { selection, note() {}, scratchFolder: () => mkdtempSync("export-") };
    for await (const _ of exporter({ ...job, options: { blame: "user" } }));
  };
}

function dataset(name: DatasetName): Analysis {
  const { per, load } = DATASETS[name];
  const inSpace: Parameters<typeof inEverySpace>[0] = (selection, space) => {
    const lend = <T>(work: (selection: Selection) => Promise<T>): Promise<T> => work(selection);
    return load({ profile: selection.profile, withScope: lend, withSelection: lend }, space);
  };
  return per === "space" ? inEverySpace(inSpace) : (selection) => inSpace(selection, "heap");
}

const ANALYSES: Record<string, Analysis> = {
  report: (selection) =>
    renderReport(terminalOf({}, {}), selection, { length: "normal", blame: "user", shellPath: "" }),
  async "diff and check"(selection) {
    const run = await measure(selection);
    // Once with every line moved, and once as if the program had no symbols.
    compare(run, { ...run, lines: run.lines.map((each) => ({ ...each, line: each.line && each.line + 1 })) });
    const offsets = run.lines.map((each, at) => ({ ...each, function: `app+0x${at}`, line: null, count: at }));
    compare({ ...run, lines: offsets }, { ...run, lines: offsets });
  },
  ...Object.fromEntries(VIEWS.map((by) => [`top --by ${by}`, top({ by })])),
  "top --inclusive": top({ by: "function", inclusive: true }),
  "top --at peak": top({ by: "line", at: "peak" }),
  "top --sort accesses": top({ by: "line", sort: "accesses" }),
  ...Object.fromEntries(Object.entries(EXPORTS).map(([format, exporter]) => [`export ${format}`, exported(exporter)])),
  ...Object.fromEntries(Object.keys(DATASETS).map((name) => [`viewer ${name}`, dataset(name as DatasetName)])),
};

/** Of all this process's threads. */
function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** The CPU time of each. They share one selection, so a table that several read counts for the first. */
async function timeAll(): Promise<Map<string, number>> {
  const seconds = new Map<string, number>();
  const timed = async <T>(name: string, work: () => Promise<T>): Promise<T> => {
    const began = cpuSeconds();
    return work().finally(() => seconds.set(name, cpuSeconds() - began));
  };
  const profile = await openProfile(PROFILE, () => {});
  const selection = await timed("reading the stacks", () => Selection.create(profile));
  for (const [name, analysis] of Object.entries(ANALYSES)) await timed(name, () => analysis(selection));
  const hasTimeline = (await recorded(selection)).timeline;
  selection.close();
  profile.close();
  for (const format of EXPORTS_BY_COMMAND) {
    if (format === "nsys-sqlite" && !hasTimeline) continue;
    seconds.set(`export ${format}`, costOf([TIDEMARK, "export", PROFILE, "--format", format, "-o", "exported"]).cpu);
  }
  return seconds;
}

/** Prints the worst ratios, and returns the analyses whose ratio is too high. */
async function timeTenfold(title: string, seeds: string[], axis: Axis, rows: number): Promise<string[]> {
  const timeOf = async (copies: number): Promise<Map<string, number>> => {
    rmSync(PROFILE, { recursive: true, force: true });
    await writeRepeated(seeds, axis, copies, PROFILE);
    return timeAll();
  };
  const copies = await copiesFor(rows, seeds, axis);
  const [less, more] = [await timeOf(copies), await timeOf(10 * copies)];
  const worst = Array.from(more, ([name, seconds]) => ({ name, seconds, ratio: seconds / less.get(name)! }))
    .filter(({ seconds }) => seconds >= LEAST_SECONDS)
    .sort((a, b) => b.ratio - a.ratio);
  const faulty = worst.filter(({ ratio }) => ratio > LARGEST_RATIO);
  console.log(`${title}: ${copies} to ${10 * copies} copies, the worst of ${more.size} analyses`);
  for (const { name, seconds, ratio } of worst.slice(0, Math.max(SHOWN, faulty.length))) {
    printRow(`  ${name}`, `${(seconds / ratio).toFixed(2)} to ${seconds.toFixed(2)} s`, times(ratio));
  }
  return faulty.map(({ name }) => `${name} (${title})`);
}

export async function analyses({ small }: Choice): Promise<void> {
  const excessive: string[] = [];
  for (const [kind, record] of Object.entries(SEEDS)) {
    const seeds = await record();
    for (const [name, axis] of Object.entries(AXES)) {
      excessive.push(...(await timeTenfold(`${kind}, ${name}`, seeds, axis, small ? USUAL_ROWS / 10 : USUAL_ROWS)));
    }
  }
  demand(excessive.length === 0, `the cost grows faster than the rows in ${excessive.join("; ")}`);
}
