import type { JSX } from "preact";
import type { Resizes } from "../../queries/details.ts";
import { useAnswer } from "../client.ts";
import { Pending } from "../parts/card.tsx";
import { placeColumn } from "../parts/place.tsx";
import { figureColumn, TableCard } from "../parts/table.tsx";
import { describeSums, useFollowsTime } from "../parts/time-bar.tsx";
import { useRun, useTimeQuestion } from "../run.ts";

export function ResizesPage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("resizes", useTimeQuestion());
  const isChosen = useFollowsTime(reply, "resizes");
  if (!reply.answer) return <Pending reply={reply} />;
  return (
    <TableCard<Resizes>
      title="Blocks that were resized"
      help={`${isChosen ? describeSums(run) : "Whole run"}. Many small steps cost more than a few doublings`}
      empty={[
        `No block in ${run.space} was resized${isChosen ? " then" : ""}`,
        "Calls of `realloc`, and copies into a larger block, are recorded by `--trace heap`.",
      ]}
      rows={reply.answer}
      estimated={reply.answer[0]?.estimated}
      first={25}
      columns={[
        placeColumn(),
        figureColumn("Growths", "growCount", "count", { bar: true, help: "Resizes that grew the block" }),
        figureColumn("Small", "smallGrowCount", "count", { help: "Growths by less than an eighth" }),
        figureColumn("Mean step", "meanJumpBytes", "bytes"),
        !isChosen && figureColumn("Largest block", "maxSize", "bytes"),
        figureColumn("Reallocs", "reallocCount", "count"),
        figureColumn("Moved", "movedBytes", "bytes", { help: "Bytes carried over when realloc moved the block" }),
        figureColumn("By copy", "copyCount", "count", { help: "A larger block, then the free of the previous one" }),
        figureColumn("Copied", "copiedBytes", "bytes"),
      ]}
    />
  );
}
