import type { JSX } from "preact";
import { countedAccesses } from "../../../../analysis/numa/method.ts";
import { formatShare } from "../../../../analysis/units.ts";
import { figure } from "../../../../report/figures.ts";
import type { Answer } from "../../../queries/index.ts";
import { go } from "../../store.ts";

const LEAST_TOUCHED_BYTES = 64 << 10;

interface NumaNoteProps {
  numa: Answer<"numaLines"> | undefined;
  file: string;
  line: number;
}

/** What a line of the source page did to pages, as a tag that leads to its machine code. */
export function NumaNote({ numa, file, line }: NumaNoteProps): JSX.Element | null {
  const row = numa?.lines.find((each) => each.line === line && each.file === file);
  if (!numa || !row) return null;
  const parts = [
    row.crossNodeAccesses > 0 &&
      `${formatShare(row.remoteShare!)} of ${countedAccesses(numa.method, row.accesses)} cross nodes`,
    row.firstTouchBytes >= LEAST_TOUCHED_BYTES &&
      `first touches ${figure("bytes", row.firstTouchBytes, row.touchesEstimated)}`,
  ].filter(Boolean);
  if (parts.length === 0) return null;
  return (
    <button type="button" class="note tag" onClick={() => go({ page: "numa-code", file, line, metric: "" })}>
      {[...parts, ...(numa.method.simulated ? ["simulated"] : [])].join(", ")}
    </button>
  );
}
