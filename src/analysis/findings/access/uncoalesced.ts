import { sum } from "d3-array";
import { libraryKernels } from "../../access/libraries.ts";
import { gapsByAllocation, type LineTraffic, trafficByKernel, trafficByLine } from "../../access/traffic.ts";
import { formatPercent } from "../../access/wording.ts";
import { lineNote, placeOf } from "../../place.ts";
import { formatBytes, MiB } from "../../units.ts";
import type { Found, Rule } from "../finding.ts";
import { kernelName } from "./lines.ts";

/**
 * The least excess, as a share of what moved for this allocation, in this kernel and in the run. A stride of two
 * elements wastes half. The nearest cache holds a small table, however it is read. A framework's kernels are not the
 * user's to change, so they must waste more.
 */
const LEAST_EXCESS = {
  own: { ofAllocation: 0.45, ofKernel: 0.1, ofRun: 0.001, workingSet: MiB / 16 },
  pool: { ofAllocation: 0.7, ofKernel: 0.1, ofRun: 0.02, workingSet: MiB },
};
const MOST_LINES = 20;

const ADVICE = {
  strided:
    "Let neighbouring threads reach neighbouring elements: swap the indices, keep each field in an array of its own, or stage a tile in shared memory.",
  scattered:
    "Sort or group the indices so that a warp's threads reach neighbouring elements, or reorder the data to suit them.",
  pool: "Keep the tensor in the layout in which it is read, so that it needs no transposing or gathering, or make it contiguous once if it is read often.",
};

const allocationOf = (row: Pick<LineTraffic, "space" | "function" | "file" | "line">): string =>
  JSON.stringify([row.space, row.function, row.file, row.line]);

export const uncoalesced: Rule = async (selection) => {
  const ofLibraries = await libraryKernels(selection);
  const kernels = new Map((await trafficByKernel(selection)).map(({ kernel, movedBytes }) => [kernel, movedBytes]));
  const runBytes = sum(kernels.values());
  const guilty = (await gapsByAllocation(selection)).filter(
    ({ space, kernel, gapBytes, movedBytes, workingSetBytes }) => {
      if (space === null || (space !== "pool" && ofLibraries.has(kernel))) return false;
      const { ofAllocation, ofKernel, ofRun, workingSet } = LEAST_EXCESS[space === "pool" ? "pool" : "own"];
      const least = Math.max(MiB, movedBytes * ofAllocation, kernels.get(kernel)! * ofKernel, runBytes * ofRun);
      return gapBytes >= least && (workingSetBytes ?? Infinity) >= workingSet;
    },
  );
  if (guilty.length === 0) return [];
  const lines = await trafficByLine(selection, { sort: "excessBytes" });
  const worst = guilty.filter((row) => guilty.find((other) => allocationOf(other) === allocationOf(row)) === row);
  return worst.slice(0, MOST_LINES).map((row): Found => {
    const { kernel, space, movedBytes, excessBytes, efficiency } = row;
    const at = lines.find((each) => each.kernel === kernel && allocationOf(each) === allocationOf(row));
    const pattern = (at ?? row).pattern === "scattered" ? "scattered" : "strided";
    const evidence =
      `Kernel ${kernelName(kernel)}${lineNote(at?.kernelFile ?? null, at?.kernelLine ?? null)} makes ${pattern} accesses to it, ` +
      `and uses ${formatPercent(efficiency)} of the ${formatBytes(movedBytes)} that they move. ` +
      `Coalesced, they would move ${formatBytes(movedBytes - excessBytes)}. The peak stays as it is.`;
    const advice = ADVICE[space === "pool" ? "pool" : pattern];
    return {
      rule: "uncoalesced",
      space,
      processId: null,
      ...placeOf(row),
      evidence,
      advice,
      savingBytes: 0,
      savingNs: null,
      estimated: false,
    };
  });
};
