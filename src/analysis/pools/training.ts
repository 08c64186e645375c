import type { Category } from "../../profile/categories.ts";
import { liveAt, sqlList } from "../../profile/sql.ts";
import { TRAINING_PHASES, type TrainingPhase } from "../../profile/tables/pools.ts";
import { byName, flag, number, type Result, selectList, sums, text, typed } from "../../profile/typed-sql.ts";
import { byCallId, inScope, OF_PROCESS, recorded } from "../gpu/scope.ts";
import type { Selection } from "../selection.ts";
import { POOL } from "./largest-free.ts";
import type { Maker } from "./makers.ts";
import { growthOfSteps, type StepGrowth } from "./step-growth.ts";
import { bytesOf, largestGroups, type Tensor, tensorsAt } from "./tensors.ts";

export interface PeakPart extends Maker {
  phase: string | null;
  category: Category | null;
  count: number;
  bytes: number;
  largestBytes: number;
}

/** The training on the pool that held most. */
export interface Training
  extends Omit<Result<typeof TRAINED>, "bytes" | "peakNs" | "step" | "phase" | "persistentBytes" | "perStepBytes">,
    StepGrowth {
  /** The last two are of a usual step, and null without steps: the least that was in use in it, and how far that rose. */
  peak: {
    bytes: number;
    step: number | null;
    phase: TrainingPhase | null;
    persistentBytes: number | null;
    perStepBytes: number | null;
  };
  /** The largest few. */
  peakParts: PeakPart[];
  /** `atPeakBytes` is what the phase had allocated of the peak. */
  phases: (TrainingSums & { phase: TrainingPhase; atPeakBytes: number })[];
  /** The rolling window dropped some transfers. */
  transfersPartial: boolean;
}

const MOST_PARTS = 20;

const SUMS = {
  timeNs: number("sum(end_ns - start_ns)"),
  ...sums("count", "bytes"),
  /** The most that was in use meanwhile. Null where the pool did nothing. */
  highBytes: number("max(high_bytes)").orNull,
  h2dBytes: number("sum(h2d)").orNull,
  d2hBytes: number("sum(d2h)").orNull,
};
export type TrainingSums = Result<typeof SUMS>;

/** The last stretch would otherwise take in the seconds that Python needs to exit. */
const END_NS = `if(lead(start_ns) OVER (ORDER BY start_ns) NOTNULL, end_ns, least(end_ns, greatest(start_ns,
  (SELECT max(last_ns) FROM sites SEMI JOIN trained_pool USING (process_id, device) WHERE space = 'pool'))))`;

/** A copy belongs to the phase of its call, since the GPU may run it much later. */
const STRETCHES = `
  CREATE OR REPLACE TEMP TABLE trained_stretches AS
  WITH stretches AS (FROM training_phases SEMI JOIN trained_pool USING (process_id)), copies AS (
    SELECT direction, c.bytes, coalesce(k.start_ns, c.start_ns) AS time_ns
    FROM gpu_copies c SEMI JOIN trained_pool USING (process_id, device)
    LEFT JOIN ${byCallId("gpu_calls")} k USING (process_id, call_id)
  ), moved AS (
    SELECT start_ns, sum(bytes) FILTER (direction = 'h2d') AS h2d, sum(bytes) FILTER (direction = 'd2h') AS d2h
    FROM copies ASOF JOIN stretches ON time_ns >= start_ns GROUP BY ALL)
  SELECT s.step, s.phase, start_ns, ${END_NS} AS end_ns, coalesce(count, 0) AS count, coalesce(bytes, 0) AS bytes,
    high_bytes, last_value(end_bytes IGNORE NULLS) OVER (ORDER BY start_ns) AS end_bytes,
    s.phase = 'backward' AND lag(if(s.phase IN ('forward', 'backward'), s.phase, NULL) IGNORE NULLS)
      OVER (PARTITION BY s.step ORDER BY start_ns) IS DISTINCT FROM 'backward' AS is_pass,
    if(timeline, coalesce(h2d, 0), NULL) AS h2d, if(timeline, coalesce(d2h, 0), NULL) AS d2h
  FROM stretches s LEFT JOIN gpu_recordings USING (process_id) LEFT JOIN moved USING (start_ns)
  LEFT JOIN (FROM training_memory SEMI JOIN trained_pool USING (${POOL})) USING (start_ns)`;

const STEP = {
  step: number(),
  ...SUMS,
  passes: number("count(*) FILTER (is_pass)"),
  endBytes: number("arg_max(end_bytes, start_ns)").orNull,
};
export type TrainingStep = Result<typeof STEP>;

const STEPS = `(
  SELECT ${selectList(STEP)}, min(start_ns) AS first_ns, max(end_ns) AS last_ns
  FROM trained_stretches WHERE step NOTNULL GROUP BY step)`;

const PEAK_BLOCKS = `(SELECT b.* FROM pool_blocks b JOIN trained_pool m USING (${POOL}) WHERE ${liveAt("m.time_ns", "b")})`;

/** The first step also makes the optimizer's state, and one that was refused is not whole. */
const USUAL_STEP = `(
  SELECT arg_min(low, distance) AS persistent_bytes, arg_min(high - low, distance) AS per_step_bytes FROM (
    SELECT *, (abs(high - low - quantile_disc(high - low, 0.5) OVER ()), step) AS distance FROM (
      SELECT step, max(high_bytes) AS high, min(least(end_bytes, before)) AS low
      FROM (SELECT *, lag(end_bytes) OVER (ORDER BY start_ns) AS before FROM trained_stretches)
      ANTI JOIN (
        SELECT step FROM (FROM pool_failures SEMI JOIN trained_pool USING (${POOL})) ASOF JOIN trained_stretches ON time_ns >= start_ns
      ) USING (step)
      WHERE step NOTNULL GROUP BY step QUALIFY step > 1 OR count(*) OVER () = 1)))`;

const TRAINED = {
  ...OF_PROCESS,
  device: number(),
  owner: text(),
  bytes: number("coalesce(peak_bytes, 0)"),
  stepCount: number(),
  /** The backward passes of the median step. */
  passesPerStep: number().orNull,
  step: number().orNull,
  phase: text<TrainingPhase>().orNull,
  peakNs: number("coalesce(peak_ns, 0)"),
  /** The most that a KV cache held, or another tensor that grows by concatenation. */
  cacheBytes: number(`(
    SELECT coalesce(max(c.bytes), 0) FROM pool_categories c SEMI JOIN trained_pool USING (${POOL}) WHERE category = 'cache')`),
  /** It grew inside a module. */
  isKvCache: flag(
    `EXISTS (FROM pool_sites SEMI JOIN trained_pool USING (process_id) WHERE is_cache AND module_class NOTNULL)`,
  ),
  persistentBytes: number().orNull,
  perStepBytes: number().orNull,
};

const OVERALL = typed`
  SELECT ${TRAINED} FROM trained_pool JOIN selected_processes USING (process_id), (
    SELECT count(*) AS step_count, quantile_disc(passes, 0.5) AS passes_per_step FROM ${STEPS}) s, (
    SELECT arg_max_null(step, start_ns) AS step, arg_max(phase, start_ns) AS phase
    FROM trained_stretches, trained_pool WHERE start_ns <= time_ns) p, ${USUAL_STEP} u`;

/** The last step is left out, since it may be cut short. */
const WHOLE_STEPS = `FROM ${STEPS} WHERE step >= 2 AND step < (SELECT max(step) FROM trained_stretches)`;
const STEP_ENDS = typed`SELECT ${{ step: number(), bytes: number('"endBytes"') }} ${WHOLE_STEPS} AND "endBytes" NOTNULL ORDER BY step`;

const PHASE = { phase: text<TrainingPhase>(), ...SUMS, atPeakBytes: number("coalesce(any_value(held), 0)") };

const PHASES = typed`
  SELECT ${PHASE} FROM trained_stretches
  LEFT JOIN (
    SELECT phase, sum(b.bytes) AS held FROM ${PEAK_BLOCKS} b ASOF JOIN trained_stretches s ON b.start_ns >= s.start_ns
    GROUP BY ALL) USING (phase)
  GROUP BY phase ORDER BY list_position([${sqlList([...TRAINING_PHASES]).slice(1, -1)}], phase)`;

function partsOf(tensors: Tensor[]): PeakPart[] {
  const made = tensors.filter(({ maker }) => maker);
  return largestGroups(made, ({ maker, phase, category }) => JSON.stringify([maker, phase, category])).map((same) => {
    const { maker, phase, category, bytes: largestBytes } = same[0]!;
    return { ...maker!, phase, category, count: same.length, bytes: bytesOf(same), largestBytes };
  });
}

/** Null where no phase was recognised. It leaves the tables that `trainingSteps` and `poolHolders` read. */
export async function training(selection: Selection): Promise<Training | null> {
  if (!selection.profile.mayHave("training_memory")) return null;
  const { database } = selection;
  await database.run(`
    CREATE OR REPLACE TEMP TABLE trained_pool AS SELECT *, peak_ns AS time_ns FROM ${inScope(selection, "pools")}
    SEMI JOIN training_memory USING (${POOL}) ORDER BY peak_bytes DESC, ${POOL} LIMIT 1`);
  if (!(await database.exists("FROM trained_pool"))) return null;
  await database.run(STRETCHES);
  const { bytes, peakNs, step, phase, persistentBytes, perStepBytes, ...rest } = await database.selectOne(OVERALL);
  return {
    ...rest,
    ...growthOfSteps(await database.select(STEP_ENDS)),
    peak: { bytes, step, phase, persistentBytes, perStepBytes },
    peakParts: partsOf(await tensorsAt(selection, { ...rest, timeNs: peakNs })).slice(0, MOST_PARTS),
    phases: await database.select(PHASES),
    transfersPartial: (await recorded(selection)).isPartial,
  };
}

export function trainingSteps({ database }: Selection): Promise<TrainingStep[]> {
  return database.select(typed`SELECT ${byName(STEP)} FROM ${STEPS} ORDER BY step`);
}

export type PoolHolder = Awaited<ReturnType<typeof poolHolders>>[number];

/** The blocks that each class of module allocated itself, or each autograd node. Those that held most come first. */
export function poolHolders({ database }: Selection, by: "module_path" | "module_class" | "autograd_node") {
  const columns = { name: text(by), ...sums("count", "bytes"), atPeakBytes: number("coalesce(sum(held), 0)") };
  return database.select(typed`
    SELECT ${columns} FROM sites JOIN pool_sites USING (process_id, site) SEMI JOIN trained_pool USING (${POOL})
    LEFT JOIN (SELECT site, sum(bytes) AS held FROM ${PEAK_BLOCKS} GROUP BY site) USING (site)
    WHERE space = 'pool' AND ${by} NOTNULL GROUP BY name ORDER BY 4 DESC, 3 DESC, name`);
}
