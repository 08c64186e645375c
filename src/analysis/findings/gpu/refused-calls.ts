/** The rule `out-of-memory` for CUDA calls that ask for no block, but for which the driver needs memory. */

import { number, type Result, text, typed } from "../../../profile/typed-sql.ts";
import { inScope, places } from "../../gpu/scope.ts";
import { bytesOf } from "../../gpu-ledger/lines.ts";
import { type Occupants, occupantsAt } from "../../gpu-ledger/occupants.ts";
import { PLACE, placeOf } from "../../place.ts";
import { formatCount, formatDuration, MiB } from "../../units.ts";
import type { Found, Rule } from "../finding.ts";
import { sentences } from "./advice.ts";
import { crowdingAdvice, freeBytes, isCrowded, occupantsInWords } from "./full-card.ts";

const MOST_LINES = 10;
/** No context or module is this large. */
const AMPLE_BYTES = 2048 * MiB;

interface Need {
  calls: RegExp;
  purpose: string;
  /** Only calls whose need has no bound have this: how to make it smaller. */
  shrink?: string;
}

const LOCAL_MEMORY =
  "The driver reserves a kernel's stack and local arrays for every thread that the GPU can hold, so shrink those, or lower cudaLimitStackSize.";

const NEEDS: Need[] = [
  { calls: /CtxRetain|CtxCreate|SetDevice|InitDevice/, purpose: "to make its CUDA context" },
  { calls: /Module|Library|FuncLoad|GetFunction/, purpose: "to load GPU code and its variables" },
  {
    calls: /Graph/,
    purpose: "for a CUDA graph",
    shrink: "Make fewer or smaller graphs, or destroy those that are done.",
  },
  { calls: /Launch/, purpose: "for a kernel's code or local memory", shrink: LOCAL_MEMORY },
  { calls: /SetLimit/, purpose: "to raise a limit", shrink: "Ask for a lower limit." },
  { calls: /StreamCreate/, purpose: "to make a stream" },
];

const REFUSED = {
  ...PLACE,
  processId: number("arg_min(process_id, time_ns)"),
  device: number("arg_min(device, time_ns)").orNull,
  name: text("arg_min(name, time_ns)"),
  timeNs: number("min(time_ns)"),
  count: number("count(*)"),
};
type Refused = Result<typeof REFUSED>;

function evidenceOf({ name, device, timeNs, count }: Refused, need: Need | undefined, originNs: number): string {
  const gpu = device === null ? "" : ` on GPU ${device}`;
  const again = count > 1 ? `, the first of ${formatCount(count)} such failures here` : "";
  return `The program got no memory${gpu}${need ? ` ${need.purpose}` : ""}: ${name} failed at ${formatDuration(timeNs - originNs)}${again}.`;
}

function adviceFor(occupants: Occupants | undefined, need: Need | undefined): string {
  if (!occupants) return sentences("See with `nvidia-smi` what else holds the GPU's memory.", need?.shrink);
  const crowding = isCrowded(occupants) && crowdingAdvice(occupants);
  if (freeBytes(occupants) >= AMPLE_BYTES) {
    return need?.shrink
      ? sentences(need.shrink, crowding)
      : "The GPU had room, unless another process freed it just then. Check the host's free memory and `ulimit -v`, since CUDA reserves much address space, and any limit that MPS or a container sets on the GPU.";
  }
  const { ownLines, otherBytes, usedBytes, totalBytes } = occupants;
  if (otherBytes > usedBytes / 2) return crowdingAdvice(occupants);
  const own =
    bytesOf(ownLines, "poolCache") >= Math.min(totalBytes / 20, AMPLE_BYTES)
      ? "The driver cannot use what a pool has cached. Release the cache before this line, as torch.cuda.empty_cache() does, or limit the pool."
      : "Leave the driver some room: allocate less before this line, or run it once before the large allocations.";
  return sentences(own, need?.shrink, crowding);
}

export const refusedCalls: Rule = async (selection) => {
  const { profile, database, originNs } = selection;
  if (!profile.mayHave("gpu_refused_calls")) return [];
  const lines = await database.select(typed`
    SELECT ${REFUSED} FROM ${inScope(selection, "gpu_refused_calls")} LEFT JOIN ${places()} USING (stack_id)
    GROUP BY line_id ORDER BY "timeNs" LIMIT ${MOST_LINES}`);
  const findings: Found[] = [];
  for (const line of lines) {
    const { processId, device, timeNs, name } = line;
    const need = NEEDS.find(({ calls }) => calls.test(name));
    const occupants = device === null ? undefined : await occupantsAt(selection, { processId, device, timeNs });
    findings.push({
      rule: "out-of-memory",
      space: "device",
      processId,
      timeNs,
      ...placeOf(line),
      evidence: sentences(
        evidenceOf(line, need, originNs),
        occupants ? occupantsInWords(occupants) : "The driver did not tell what held the GPU.",
      ),
      advice: adviceFor(occupants, need),
      savingBytes: null,
      savingNs: null,
      estimated: false,
    });
  }
  return findings;
};
