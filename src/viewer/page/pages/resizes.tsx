import type { JSX } from "preact";
import type { SiteGroup } from "../../../analysis/sites.ts";
import { windowOf } from "../../queries/weights.ts";
import { useAnswer } from "../client.ts";
import { Pending } from "../parts/card.tsx";
import { placeColumn } from "../parts/place.tsx";
import { figureColumn, TableCard } from "../parts/table.tsx";
import { type Run, useRun } from "../run.ts";
import { state } from "../store.ts";

/** Whether something that lasted from one time to another meets the chosen moment or interval. */
export function meetsChosenTime(run: Run, startNs: number, endNs: number): boolean {
  const chosen = windowOf(run, { ...state.value, space: run.space });
  return !chosen || (startNs <= chosen.toNs && endNs >= (chosen.fromNs ?? chosen.toNs));
}

export function ResizesPage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("resizes", { space: run.space });
  if (!reply.answer) return <Pending reply={reply} />;
  return (
    <TableCard<SiteGroup>
      title="Blocks that were resized"
      help="Whole run. Many small steps cost more than a few doublings"
      empty={[
        `No block in ${run.space} was resized`,
        "Calls of `realloc`, and copies into a larger block, are recorded by `--trace heap`.",
      ]}
      rows={reply.answer.filter(({ firstNs, lastNs }) => meetsChosenTime(run, firstNs, lastNs))}
      estimated={reply.answer[0]?.estimated}
      first={25}
      columns={[
        placeColumn(),
        figureColumn("Growths", "growCount", "count", { bar: true, help: "Resizes that grew the block" }),
        figureColumn("Small", "smallGrowCount", "count", { help: "Growths by less than an eighth" }),
        figureColumn("Mean step", "meanJumpBytes", "bytes"),
        figureColumn("Largest block", "maxSize", "bytes"),
        figureColumn("Reallocs", "reallocCount", "count"),
        figureColumn("Moved", "movedBytes", "bytes", { help: "Bytes carried over when realloc moved the block" }),
        figureColumn("By copy", "copyCount", "count", { help: "A larger block, then the free of the previous one" }),
        figureColumn("Copied", "copiedBytes", "bytes"),
      ]}
    />
  );
}
