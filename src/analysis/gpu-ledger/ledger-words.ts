/** What there is to say about a ledger besides its lines, for the terminal and the viewer. */

import { HEAP_SPACES } from "../../allocator-model/model.ts";
import { formatBytes, formatShare } from "../units.ts";
import type { Ledger } from "./ledger.ts";
import { bytesOf } from "./lines.ts";
import { modelTitle } from "./model-words.ts";
import type { Prediction } from "./prediction.ts";

/** More than this is worth a reason. */
const NOTABLE_SHARE = 0.02;

export function ledgerNotes(ledger: Ledger): string[] {
  const notes = [
    consumptionNote(ledger),
    unexplainedNote(ledger),
    ledger.prediction && predictionNote(ledger.prediction),
  ];
  return notes.filter((note): note is string => Boolean(note));
}

function consumptionNote({ consumption, model }: Ledger): string {
  const sentences = HEAP_SPACES.flatMap((space) => {
    const { requestedBytes, realBytes, source } = consumption[space];
    if (requestedBytes === 0 || realBytes === null) return [];
    const blocks = space === "device" ? "Device" : "Pinned";
    return `${blocks} blocks asked for ${formatBytes(requestedBytes)} at most, and took ${formatBytes(realBytes)} (${source}).`;
  });
  const advice = model === null ? ["No model of this card's allocator is saved: `tidemark probe` makes one."] : [];
  return [...sentences, ...advice].join(" ");
}

function unexplainedNote({ peak }: Ledger): string | undefined {
  if (!peak) return undefined;
  // Other jobs on the card would dilute it.
  const others = bytesOf(peak.lines, "otherProcesses");
  const share = bytesOf(peak.lines, "unexplained") / (peak.usedBytes - others);
  const apart = others > peak.usedBytes * NOTABLE_SHARE ? " Other processes are left out of that share." : "";
  if (!(Math.abs(share) > NOTABLE_SHARE)) return undefined;
  return share > 0
    ? `${formatShare(share)} is unexplained. Managed memory that moved to the GPU, graphics, and processes that a container hides can be the cause.${apart}`
    : `The lines add up to ${formatShare(-share)} more than the driver reports. Another process may have freed memory unseen.${apart}`;
}

function predictionNote({ realBytes, neededBytes, totalBytes, isLowerBound, fits, ...card }: Prediction): string {
  const pinned = realBytes.pinned ? ` and pinned ones ${formatBytes(realBytes.pinned)}` : "";
  const blocks = `On ${modelTitle(card)}, device blocks would take ${formatBytes(realBytes.device!)}${pinned} (modelled).`;
  if (neededBytes === null) return `${blocks} What a context takes there is unknown.`;
  const least = isLowerBound ? "at least " : "";
  const total = totalBytes === null ? "" : ` of ${formatBytes(totalBytes)}`;
  const need = `${blocks} With that card's context and this run's modules it would need ${least}${formatBytes(neededBytes)}${total}`;
  if (fits !== null) return `${need}, so it ${fits ? "fits" : "does not fit"}.`;
  return isLowerBound ? `${need}. The run did not finish, so it may not fit.` : `${need}.`;
}
