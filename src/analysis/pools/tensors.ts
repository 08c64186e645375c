/** The tensors of a pool at its peak or at a refusal, which are the moments at which they are known one by one. */
import { group, rollup, sum } from "d3-array";
import type { Category } from "../../profile/categories.ts";
import { liveAt, sqlText } from "../../profile/sql.ts";
import type { TrainingPhase } from "../../profile/tables/pools.ts";
import { flag, number, type Result, stored, text, typed } from "../../profile/typed-sql.ts";
import { inScope } from "../gpu/scope.ts";
import { perSelection } from "../per-selection.ts";
import { placeColumns } from "../place.ts";
import type { Selection } from "../selection.ts";
import { MADE, type Maker, makerName, makerOf } from "./makers.ts";

export interface PoolKey {
  processId: number;
  device: number;
  owner: string;
}

export interface PoolMoment extends PoolKey {
  timeNs: number;
}

/** An SQL condition on the rows of `table`. */
export const ofPool = ({ processId, device, owner }: PoolKey, table: string): string =>
  `${table}.process_id = ${processId} AND ${table}.device = ${device} AND ${table}.owner = ${sqlText(owner)}`;

const MOMENT = {
  ...stored("pool_failures", "processId", "device", "owner", "timeNs"),
  usedBytes: number(),
  isRefusal: flag(),
};
export type KnownMoment = Result<typeof MOMENT>;

/** The peaks, the highest first, and then the refusals in their order. */
export const knownMoments = perSelection(async (selection): Promise<KnownMoment[]> => {
  if (!selection.profile.mayHave("pool_blocks")) return [];
  return selection.database.select(typed`
    SELECT ${MOMENT} FROM (
      SELECT process_id, device, owner, peak_ns AS time_ns, peak_bytes AS used_bytes, false AS is_refusal
      FROM ${inScope(selection, "pools")} WHERE peak_bytes > 0
      UNION ALL SELECT process_id, device, owner, time_ns, used_bytes, true FROM ${inScope(selection, "pool_failures")})
    ORDER BY is_refusal, if(is_refusal, time_ns, -used_bytes), process_id, device`);
});

const TENSOR = {
  bytes: number("b.bytes"),
  requestedBytes: number("coalesce(b.requested_bytes, b.bytes)"),
  address: number("b.address"),
  category: text<Category>("b.category").orNull,
  dtype: text().orNull,
  shape: text().orNull,
  name: text("b.name").orNull,
  startNs: number("b.start_ns"),
  endNs: number("b.end_ns").orNull,
  /** In which it was made. */
  step: number("t.step").orNull,
  phase: text<TrainingPhase>("t.phase").orNull,
  /** The calls of a model that had begun when it was made, and when its phase started. */
  pass: number().orNull,
  firstPass: number("coalesce(t.first_pass, 0)"),
  isOfSequence: flag("coalesce(is_cache, false)"),
  joins: number("coalesce(joins, 0)"),
  inKeptGraph: flag("coalesce(in_kept_graph, false)"),
  site: number("b.site"),
  ...MADE,
  ...placeColumns((name) => `l.${name}`),
  lineId: number(),
};
export type Tensor = Result<typeof TENSOR> & { maker: Maker | undefined };

const loaded = perSelection(async () => new Map<string, Promise<Tensor[]>>());

/** The largest first. */
export async function tensorsAt(selection: Selection, moment: PoolMoment): Promise<Tensor[]> {
  const where = `${ofPool(moment, "b")} AND ${liveAt(moment.timeNs, "b")}`;
  const known = await loaded(selection);
  if (!known.has(where)) known.set(where, loadTensors(selection, where));
  return known.get(where)!;
}

async function loadTensors(selection: Selection, where: string): Promise<Tensor[]> {
  const rows = await selection.database.select(typed`
    SELECT ${TENSOR} FROM (FROM pool_blocks b WHERE ${where}) b
    ASOF LEFT JOIN training_phases t ON b.process_id = t.process_id AND b.start_ns >= t.start_ns
    JOIN selected_sites s ON s.process_id = b.process_id AND s.site = b.site JOIN locations l ON l.location = s.user_location
    LEFT JOIN pool_sites p ON p.process_id = b.process_id AND p.site = b.site ORDER BY b.bytes DESC, b.start_ns`);
  const makers = rollup(
    rows,
    ([row]) => makerOf(selection, row!),
    ({ site }) => site,
  );
  return rows.map((row) => ({ ...row, maker: makers.get(row.site) }));
}

export const bytesOf = (tensors: { bytes: number }[]): number => sum(tensors, ({ bytes }) => bytes);

/** Groups of tensors, those with most bytes first. */
export function largestGroups<T extends { bytes: number }>(tensors: T[], keyOf: (tensor: T) => unknown): T[][] {
  return Array.from(group(tensors, keyOf).values(), (same) => ({ same, bytes: bytesOf(same) }))
    .sort((a, b) => b.bytes - a.bytes)
    .map(({ same }) => same);
}

export const sizesOf = (shape: string | null): number[] => (shape?.match(/\d+/g) ?? []).map(Number);

export const elementsOf = (shape: string | null): number => sizesOf(shape).reduce((product, size) => product * size, 1);

/** "bfloat16 [8, 512]", or as much of it as is known. */
export const typeOf = ({ dtype, shape }: Pick<Tensor, "dtype" | "shape">): string =>
  [dtype, shape].filter(Boolean).join(" ");

/** Its own name, or else what made it. */
export const nameOf = ({ name, maker }: Pick<Tensor, "name" | "maker">): string =>
  name ?? (maker ? makerName(maker) : "");
