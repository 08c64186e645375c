import type { Blame } from "../analysis/blame.ts";
import { languageOf } from "../analysis/findings/finding.ts";
import type { Selection } from "../analysis/selection.ts";
import { sumSites } from "../analysis/sites.ts";
import type { Summary } from "../analysis/summary.ts";
import type { Space } from "../profile/spaces.ts";
import { shortCommand, unfreedTitle } from "./names.ts";
import type { RankedMetric, Ranking } from "./top-lines.ts";

interface Wanted {
  length: string;
  blame: Blame;
  /** How many lines to list at the peak of the main space, and in every other list. */
  atPeak: number;
  others: number;
}

/** The spaces worth a list of lines, the most telling first: those near the largest of the host's, or of the GPU's. */
export function notableSpaces({ spaces }: Summary, present: Space[]): Space[] {
  const peak = (space: Space): number => spaces[space]?.peakBytes ?? 0;
  const onGpu = (space: Space): boolean => space === "device" || space === "managed" || space === "pool";
  const largestBeside = (space: Space): number =>
    Math.max(...present.filter((other) => onGpu(other) === onGpu(space)).map(peak));
  // Mappings are often a runtime's reserves, so the heap is never left out for their sake.
  const notable = present.filter((space) => peak(space) > (space === "heap" ? 0 : largestBeside(space) / 4));
  const weight = (space: Space): number => peak(space) * (onGpu(space) ? 10 : space === "mmap" ? 0.25 : 1);
  return notable.sort((a, b) => weight(b) - weight(a));
}

/** The lists of top lines. The first of `spaces` is the main one. */
export async function rankings(
  selection: Selection,
  summary: Summary,
  spaces: Space[],
  wanted: Wanted,
): Promise<Ranking[]> {
  const isVerbose = wanted.length === "verbose";
  const unfreed = unfreedTitle(summary.processes);
  const found: Ranking[] = [];
  const rank = async (space: Space, metric: RankedMetric, title: string, limit: number): Promise<Ranking> => {
    const lines = await sumSites(selection, { space, by: "line", blame: wanted.blame, sort: metric, limit });
    found.push({ title: `${space}: ${title}`, note: "", metric, totals: summary.spaces[space]!, lines });
    return found.at(-1)!;
  };
  for (const [index, space] of spaces.entries()) {
    const { leakedBytes, peakBytes } = summary.spaces[space]!;
    const peak = await rank(
      space,
      "atPeakBytes",
      "held at the peak",
      isVerbose || index === 0 ? wanted.atPeak : wanted.others,
    );
    peak.note = [peakOwner(summary, space), arenaHint(selection, space, peak)].filter(Boolean).join("; ");
    const isCounted = isVerbose || space === (spaces.includes("heap") ? "heap" : spaces[0]);
    if (isCounted) await rank(space, "count", "most allocations", wanted.others);
    // Runtimes seldom unmap, so at a normal end that list would only repeat the peak's.
    const isTelling = space !== "mmap" || unfreed !== "leaked";
    if (isCounted || (isTelling && leakedBytes > peakBytes / 100))
      await rank(space, "leakedBytes", unfreed, wanted.others);
  }
  return found;
}

/** Where several processes use a space, whose peak it is. */
function peakOwner({ processes, spaces }: Summary, space: Space): string {
  const { peakNs, peakBytes } = spaces[space]!;
  const owner = processes.find(
    (each) => each.spaces[space]?.peakNs === peakNs && each.spaces[space].peakBytes === peakBytes,
  );
  if (!owner || processes.length < 2) return "";
  return owner.rank === null ? `in ${shortCommand(owner).split(" ")[0]}, pid ${owner.pid}` : `in rank ${owner.rank}`;
}

function arenaHint({ profile }: Selection, space: Space, { lines }: Ranking): string {
  const isPython = space === "mmap" && lines[0] !== undefined && languageOf(lines[0]) === "python";
  return isPython && !profile.manifest.trace.includes("python-objects")
    ? "--trace python-objects sees inside Python's arenas"
    : "";
}
