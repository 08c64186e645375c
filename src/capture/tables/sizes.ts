import type { Row, RowSink } from "../../profile/schema.ts";
import type { ProcessContext } from "./context.ts";
import type { Counters } from "./counters.ts";
import { twoTo } from "./powers.ts";

type SizeTable = "sizes" | "sizes_over_time" | "size_lifetimes";

/** Sums the counts that each thread kept on its own. */
class Counts<T extends SizeTable> {
  private readonly rows = new Map<string, Row<T> & { count: number }>();

  constructor(private readonly table: T) {}

  add(key: string, row: Row<T> & { count: number }): void {
    const known = this.rows.get(key);
    if (known) (known as { count: number }).count += row.count;
    else if (row.count > 0) this.rows.set(key, row);
  }

  flush(sink: RowSink): void {
    for (const row of this.rows.values()) sink.add(this.table, row);
  }
}

/** Adds the rows of `sizes`, `sizes_over_time` and `size_lifetimes`. */
export function addSizeRows(process: ProcessContext, counters: Counters, sink: RowSink): void {
  const sizes = new Counts("sizes");
  for (const { gauge, size, count, rounded } of process.capture.all("SizeCount")) {
    const key = counters.gauges.get(gauge)?.key;
    if (!key) continue;
    const { process_id, space, device } = key;
    sizes.add(`${gauge} ${size} ${rounded}`, { process_id, space, device, size, count, rounded: rounded !== 0 });
  }

  const classes = [...process.capture.all("SizeClass")];
  const shift = classes.reduce((coarsest, { timeShift }) => Math.max(coarsest, timeShift), 0);
  const overTime = new Counts("sizes_over_time");
  const lifetimes = new Counts("size_lifetimes");
  for (const { gauge, sizeBits, timeShift, byTime, byLifetime } of classes) {
    const key = counters.gauges.get(gauge)?.key;
    if (!key) continue;
    // Spreading the key into each row would take longer than all else here.
    const { process_id, space, device } = key;
    const min_size = Math.floor(twoTo(sizeBits - 1));
    byTime.forEach((count, bucket) => {
      if (count === 0) return;
      const step = Math.floor(bucket * twoTo(timeShift - shift));
      const end_ns = Math.min(process.timeOf((step + 1) * twoTo(shift)), process.endNs);
      overTime.add(`${gauge} ${sizeBits} ${step}`, {
        process_id,
        space,
        device,
        min_size,
        start_ns: process.timeOf(step * twoTo(shift)),
        end_ns,
        count,
      });
    });
    byLifetime.forEach((count, bits) => {
      if (count === 0) return;
      const min_lifetime_ns = bits === 0 ? 0 : process.durationOf(twoTo(bits));
      lifetimes.add(`${gauge} ${sizeBits} ${bits}`, { process_id, space, device, min_size, min_lifetime_ns, count });
    });
  }
  for (const counts of [sizes, overTime, lifetimes]) counts.flush(sink);
}
