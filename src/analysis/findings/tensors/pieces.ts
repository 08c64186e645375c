/** Into how many pieces a refused request must be cut to fit. */
import { formatBytes, formatCount } from "../../units.ts";
import { causeOf, type Refusal } from "./causes.ts";
import { boundedRemedy, type Remedy, remedy } from "./remedy.ts";

/** The operators that follow need results of the same size beside it. */
const AT_ONCE = 4;
/** More than this is no advice: the pool is full, or the size is a mistake. */
const MOST_PIECES = 1000;

/** `lead` is the start of the sentence, such as "Do the work". */
export function inPieces(lead: string, refusal: Refusal): Remedy {
  const { bytes, free, largestFree } = refusal;
  // Under a limit, what the GPU had free is out of reach.
  const room = Math.max(largestFree ?? 0, causeOf(refusal) === "limit" ? 0 : (free ?? 0));
  const pieces = Math.max(Math.ceil((AT_ONCE * bytes) / room), 2);
  if (pieces > MOST_PIECES) return boundedRemedy(`${lead} in smaller pieces`, bytes);
  return remedy(
    `${lead} in ${formatCount(pieces)} pieces of ${formatBytes(bytes / pieces)}, which leaves room for ${AT_ONCE} results of that size`,
    bytes - bytes / pieces,
  );
}
