import { hasBlocks, SPACE, type Space, type SpaceDescription } from "../../profile/spaces.ts";
import type { WarningCode } from "../../warning-codes.ts";
import type { Blame } from "../blame/blame.ts";
import type { Finding } from "../findings/finding.ts";
import { installedCodeNotice } from "../findings/unjudged.ts";
import { recorded } from "../gpu/scope.ts";
import { type Transfers, transfersByLine } from "../gpu/transfers.ts";
import { type Kernel, kernels } from "../gpu/work.ts";
import { blank, lacksOf } from "../lacking.ts";
import type { Process } from "../processes.ts";
import type { Selection } from "../selection.ts";
import { groupSites, type Place, type SiteGroup } from "../sites.ts";
import { type Summary, summarise } from "../summary.ts";
import type { Warning } from "../warnings.ts";
import { endingWarnings } from "./endings.ts";
import { FIGURES, type Figure, isOptional, totalOf } from "./figures.ts";

/** All that a comparison or a budget needs of one profile. It outlives the profile's database. */
export interface Measurement {
  /** By the names of `FIGURES`. Null for what was not recorded. */
  figures: Record<string, number | null>;
  /** The spaces whose figures come from sampling, and single figures that do. */
  estimated: string[];
  lines: (SiteGroup & { space: Space })[];
  transfers: (Place & Transfers)[];
  kernels: Kernel[];
  findings: Finding[];
  warnings: Warning[];
  processes: Process[];
  /** The metrics that an imported file cannot tell. */
  lacks: string[];
}

export const isEstimated = ({ estimated }: Measurement, figure: string): boolean =>
  estimated.includes(figure) || estimated.includes(figure.split(".")[0]!);

/** A report labels this in its NUMA section, which a comparison lacks. */
const SIMULATED: Warning = {
  code: "numa-simulated",
  message: "the NUMA nodes were simulated, so NUMA findings are predictions, comparable only with the same simulation",
  processCount: 0,
};

export async function measure(selection: Selection, blame: Blame = "user"): Promise<Measurement> {
  const summary = await summarise(selection, []);
  const lines: Measurement["lines"] = [];
  for (const space of selection.spaces) {
    // The pages that a line gained over the run are not bytes that it allocated.
    const labels = { space, ...(!hasBlocks(space) && { bytes: 0 }) };
    for (const line of await groupSites(selection, { space, by: "line", blame }))
      lines.push(blank({ ...line, ...labels }, selection.lacks));
  }
  const { timeline } = await recorded(selection);
  const installedCode = await installedCodeNotice(selection, summary.warnings);
  const isTraced = tracedKinds(selection.profile.manifest.trace, summary, timeline);
  return {
    figures: Object.fromEntries([...FIGURES].map(([name, figure]) => [name, valueIn(summary, figure, isTraced)])),
    estimated: [
      ...selection.spaces.filter((space) => hasBlocks(space) && selection.isEstimated(space)),
      ...(summary.kernels.estimated ? ["kernels.timeNs"] : []),
      ...(summary.transfers.d2d.estimated ? ["transfers.d2d.timeNs"] : []),
    ],
    lines,
    transfers: timeline ? await transfersByLine(selection, { blame }) : [],
    kernels: timeline ? await kernels(selection) : [],
    findings: summary.findings,
    warnings: [
      ...endingWarnings(selection.processes, summary.runs),
      ...summary.warnings,
      ...partlyJudged(summary),
      ...(installedCode ? [{ code: "installed-code" as const, message: installedCode, processCount: 0 }] : []),
      ...("simulated" in summary.numa && summary.numa.simulated ? [SIMULATED] : []),
    ],
    processes: selection.processes,
    lacks: selection.lacks,
  };
}

/** Without any scan there is no figure of what is lost. With only some, it may be too low. */
function partlyJudged({ spaces, unjudged }: Summary): Warning[] {
  if (Object.values(spaces).every(({ lostBytes }) => lostBytes === null)) return [];
  const ended = unjudged.filter(({ reason }) => reason !== "running");
  return ended.map(({ message, processCount }) => ({ code: "leaks-unjudged", message, processCount }));
}

type Traced = Record<SpaceDescription["seenBy"] | "timeline", boolean>;

/** An absent space is zero only where something would have seen it. */
function tracedKinds(trace: string[], { warnings, processes }: Summary, hasTimeline: boolean): Traced {
  // Another tool's file vouches only for what it holds.
  const wasRecorded = processes.length > 0 && !warnings.some(({ code }) => code.startsWith("import-"));
  const warns = (code: WarningCode): boolean => warnings.some((warning) => warning.code === code);
  const cudaWorked = wasRecorded && !warns("cuda-untraced");
  const gpuMemory = cudaWorked && (trace.includes("cuda") || trace.includes("cuda-memory"));
  return {
    host: wasRecorded && trace.includes("heap"),
    driver: gpuMemory,
    pool: gpuMemory && !warns("pool-unseen"),
    census: false,
    timeline: !warns("cuda-no-activity") && (hasTimeline || (cudaWorked && trace.includes("cuda"))),
  };
}

function valueIn(summary: Summary, figure: Figure, traced: Traced): number | null {
  switch (figure.of) {
    case "space": {
      const isTraced = traced[SPACE[figure.space].seenBy];
      if (summary.processes.length === 0) return null;
      return summary.spaces[figure.space]?.[totalOf(figure.key)] ?? (isTraced && !isOptional(figure) ? 0 : null);
    }
    case "transfers":
      return traced.timeline ? summary.transfers[figure.direction][figure.key] : null;
    case "kernels":
      return traced.timeline ? summary.kernels[figure.key] : null;
    case "memsets":
      return traced.timeline ? summary.memsets[figure.key] : null;
    case "resident":
      return summary.resident?.peakBytes ?? null;
    case "findings":
      return summary.processes.length > 0 && lacksOf(summary.warnings).length === 0 ? summary.findings.length : null;
  }
}
