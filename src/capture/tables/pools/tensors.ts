/** The rows that tell a pool's tensors one by one, and by category. */
import { bisectLeft, sort, sum } from "d3-array";
import { memoize } from "../../../memoize.ts";
import { MAKES_BLAS_WORKSPACE } from "../../../profile/frameworks.ts";
import type { RowSink } from "../../../profile/schema.ts";
import type { CaptureRecord } from "../../capture-file.ts";
import { RECORDED_CATEGORIES } from "../../records/pools.ts";
import type { ProcessContext } from "../context.ts";
import type { Counters } from "../counters.ts";
import type { CaptureStacks } from "../stacks.ts";
import type { Pool } from "./pool.ts";

/** By c10::ScalarType. */
const DTYPES =
  `uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool qint8 quint8 qint32
  bfloat16 quint4x2 quint2x4 bits1x8 bits2x4 bits4x2 bits8 bits16 float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz
  uint16 uint32 uint64`.split(/\s+/);

function shapeOf([type = 0, rank = 0, ...sizes]: number[]): string | null {
  return type > 0 || rank > 0 ? `[${sizes.slice(0, rank).join(", ")}]` : null;
}

const tensorOf = (shape: number[]) => ({ dtype: DTYPES[(shape[0] ?? 0) - 1] ?? null, shape: shapeOf(shape) });

type Block = CaptureRecord<"PoolBlock">;

/** Outside a model's call, the collector cannot tell cuBLAS's workspace from a bare storage. Its stack does. */
function workspacesAmongOther(blocks: Block[], counters: Counters, stacks: CaptureStacks): Block[] {
  const isWorkspace = memoize((native: number) =>
    stacks.places(native).some((place) => MAKES_BLAS_WORKSPACE.test(place.function)),
  );
  return blocks.filter(
    ({ category, requested, site }) =>
      category === "other" && requested === 0 && isWorkspace(counters.sites.get(site)?.record.native ?? 0),
  );
}

/** Returns the refs of the pools that have categories. */
function addCategories(
  { capture, timeOf }: ProcessContext,
  pools: Map<number, Pool>,
  workspaces: Block[],
  sink: RowSink,
): Set<number> {
  const known = new Set<number>();
  for (const { pool: ref, highTime, high, lastTime, last } of capture.all("PoolCategories")) {
    const key = pools.get(ref)?.key;
    if (!key || highTime === 0) continue;
    known.add(ref);
    const points = new Map([[lastTime, last]]).set(highTime, high);
    for (const [time, amounts] of points) {
      const live = workspaces.filter(
        ({ pool, start, end }) => pool === ref && start <= time && (end === 0 || time < end),
      );
      const moved = sum(live, ({ bytes }) => bytes);
      for (const [index, category] of RECORDED_CATEGORIES.entries()) {
        const bytes = amounts[index]! + (category === "workspace" ? moved : category === "other" ? -moved : 0);
        // An empty pool needs a row too.
        if (bytes > 0 || index === 0) sink.add("pool_categories", { ...key, time_ns: timeOf(time), category, bytes });
      }
    }
  }
  return known;
}

/** The failures, the blocks that were live at them or at the peak, and the categories over time. */
export function addTensorRows(
  process: ProcessContext,
  pools: Map<number, Pool>,
  counters: Counters,
  stacks: CaptureStacks,
  sink: RowSink,
): void {
  const { capture, timeOf } = process;
  const blocks = [...capture.all("PoolBlock")];
  const workspaces = workspacesAmongOther(blocks, counters, stacks);
  const hasCategories = addCategories(process, pools, workspaces, sink);
  const moments = new Map([...pools].map(([ref, { record }]) => [ref, [record!.peakTime]]));
  for (const failure of capture.all("PoolFailure")) {
    const [site, pool] = [counters.sites.get(failure.site), pools.get(failure.pool)];
    if (!site || !pool) continue;
    moments.get(failure.pool)!.push(failure.time);
    const time_ns = timeOf(failure.time);
    sink.add("pool_failures", {
      ...pool.key,
      site: site.number,
      time_ns,
      bytes: failure.bytes,
      used_bytes: failure.used,
      reserved_bytes: failure.reserved < 0 ? pool.reservedAt(time_ns) : failure.reserved,
      free_bytes: failure.totalBytes > 0 ? failure.freeBytes : null,
      total_bytes: failure.totalBytes || null,
      ...tensorOf(failure.shape),
      pass: failure.pass || null,
      input_shape: shapeOf(failure.input),
      earlier_input_shape: shapeOf(failure.earlierInput),
    });
  }
  const inOrder = new Map([...moments].map(([ref, times]) => [ref, sort(times)]));
  for (const block of blocks) {
    const { start, end, saves, graphEnd } = block;
    const times = inOrder.get(block.pool) ?? [];
    const first = times[bisectLeft(times, start)];
    if (first === undefined || (end !== 0 && first >= end)) continue;
    const site = counters.sites.get(block.site);
    if (!site) continue;
    const category = workspaces.includes(block) ? "workspace" : block.category;
    sink.add("pool_blocks", {
      ...pools.get(block.pool)!.key,
      site: site.number,
      address: block.address,
      bytes: block.bytes,
      requested_bytes: block.requested || null,
      start_ns: timeOf(block.start),
      end_ns: block.end === 0 ? null : timeOf(block.end),
      category: hasCategories.has(block.pool) ? category : null,
      ...tensorOf(block.shape),
      name: block.name || null,
      pass: block.pass || null,
      joins: block.joins || null,
      in_kept_graph: saves > 0 || first < graphEnd,
    });
  }
}
