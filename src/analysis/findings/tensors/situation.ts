/** All that is known of one refusal. Its finding's evidence and its advice both start from this. */

import { group, max } from "d3-array";
import { GRAPH_TREES } from "../../../profile/frameworks.ts";
import { liveAt } from "../../../profile/sql.ts";
import type { TrainingPhase } from "../../../profile/tables/pools.ts";
import { flag, number, type Result, stored, text, typed } from "../../../profile/typed-sql.ts";
import { LOCATION } from "../../place.ts";
import { areTelling } from "../../pools/categories.ts";
import { MADE, type Maker, makerOf } from "../../pools/makers.ts";
import { elementsOf, ofPool, sizesOf, type Tensor, tensorsAt } from "../../pools/tensors.ts";
import type { Selection } from "../../selection.ts";
import { garbageBytes, LEAST_PASSES, type PileUp, passesOf, pileUps } from "./pile-ups.ts";
import { mostEarlierCalls } from "./unrolled.ts";

export const FAILURE = {
  ...stored(
    "pool_failures",
    "processId",
    "device",
    "owner",
    "timeNs",
    "bytes",
    "dtype",
    "shape",
    "inputShape",
    "earlierInputShape",
    "pass",
  ),
  used: number("used_bytes"),
  reserved: number("reserved_bytes").orNull,
  free: number("free_bytes").orNull,
  total: number("total_bytes").orNull,
  largestFree: number().orNull,
  ...LOCATION,
  lineId: number(),
  /** The refusals of its line. */
  count: number(),
  /** Its number among those of its process. */
  ordinal: number(),
  /** The refused calls of the model that it is the last of. */
  attempts: number(),
  firstInputShape: text().orNull,
  ...MADE,
};
export type Failure = Result<typeof FAILURE>;

const STEP = { step: number(), endBytes: number("arg_max(end_bytes, start_ns)") };

export interface Situation {
  failure: Failure;
  maker: Maker | undefined;
  tensors: Tensor[];
  phase: TrainingPhase | null;
  step: number | null;
  /** The steps that had ended. */
  steps: Result<typeof STEP>[];
  /** The steps that began after it. */
  laterSteps: number;
  /** The calls of a model whose activations this step held, if those are many. Otherwise 0. */
  unrolledCalls: number;
  /** With such calls: the most that an earlier forward pass had made. */
  earlierCalls: number | null;
  piles: PileUp[];
  garbageBytes: number;
  /** The largest block of the stacks that the blamed line had allocated from. */
  largestEarlierBytes: number | null;
  /** How many times larger the model's input was than any before. */
  inputRatio: number | null;
  /** Whether a tensor has a value for each word of the model's vocabulary. */
  isLogits(tensor: { shape: string | null }): boolean;
  hasCheckpoints: boolean;
  /** torch.compile has made CUDA graphs, as it does with mode="reduce-overhead". */
  hasCompiledGraphs: boolean;
  isExpandable: boolean;
  /** What was free in the private pools of CUDA graphs. */
  privateFreeBytes: number;
}

/**
 * It is the number of rows of the tallest matrix, which only the embedding and the head have. An MLP's is followed by one
 * with as many columns, and an RNN's holds its gates.
 */
function logitsTest(tensors: Tensor[]): Situation["isLogits"] {
  const matrices = tensors
    .filter(({ category, name }) => category === "parameters" && !/weight_[ih]h/.test(name ?? ""))
    .map(({ shape }) => sizesOf(shape))
    .filter(({ length }) => length === 2);
  const words = max(matrices, ([rows]) => rows);
  const tallest = group(matrices, ([rows]) => rows).get(words) ?? [];
  const isVocabulary =
    tallest.length > 0 &&
    tallest.length <= 2 &&
    words! >= Math.max(1000, 2 * tallest[0]![1]!) &&
    !matrices.some(([, columns]) => columns === words);
  return ({ shape }) => isVocabulary && sizesOf(shape).length >= 2 && sizesOf(shape).at(-1) === words;
}

export async function situationOf(selection: Selection, failure: Failure): Promise<Situation> {
  const { database } = selection;
  const { processId, timeNs, inputShape, earlierInputShape } = failure;
  const stretch = (column: string): string =>
    `(SELECT arg_max_null(${column}, start_ns) FROM training_phases WHERE process_id = ${processId} AND start_ns <= ${timeNs})`;
  const live = (row: string): string => `${ofPool(failure, row)} AND ${liveAt(timeNs, row)}`;
  const privates = `(FROM pool_segments s WHERE ${live("s")} AND is_private)`;
  const facts = await database.selectOne(
    typed`SELECT ${{
      phase: text<TrainingPhase>(stretch("phase")).orNull,
      step: number(stretch("step")).orNull,
      laterSteps: number(`(
      SELECT count(*) FROM (SELECT step FROM training_phases WHERE process_id = ${processId} AND step NOTNULL GROUP BY step HAVING min(start_ns) > ${timeNs}))`),
      largestEarlierBytes: number(`(
      SELECT max(max_size) FROM selected_sites s JOIN locations l ON l.location = s.user_location
      WHERE process_id = ${processId} AND space = 'pool' AND line_id = ${failure.lineId} AND s.count > 0 AND first_ns <= ${timeNs})`)
        .orNull,
      isExpandable: flag(`EXISTS (
      FROM pool_segments s JOIN gpu_allocations a USING (process_id, allocation_id) WHERE ${live("s")} AND a.kind = 'virtual')`),
      privateFreeBytes: number(`coalesce((SELECT sum(bytes) FROM ${privates}), 0) - coalesce((
      SELECT sum(b.bytes) FROM pool_blocks b JOIN ${privates} s ON b.address >= s.address AND b.address < s.address + s.bytes
      WHERE ${live("b")}), 0)`),
    }}`,
  );
  const steps = await database.select(typed`
    SELECT ${STEP} FROM training_memory m WHERE ${ofPool(failure, "m")} AND start_ns <= ${timeNs} AND step < ${facts.step ?? 2 ** 31}
    GROUP BY step ORDER BY step`);
  const tensors = await tensorsAt(selection, failure);
  const calls = passesOf(
    tensors.filter(({ category, step }) => category === "activations" && step !== null && step === facts.step),
  );
  const isUnrolled = calls > LEAST_PASSES;
  const files = await filesRun(selection, failure);
  return {
    ...facts,
    unrolledCalls: isUnrolled ? calls : 0,
    earlierCalls: isUnrolled ? await mostEarlierCalls(selection, failure, calls) : null,
    failure,
    maker: makerOf(selection, failure),
    tensors,
    steps,
    piles: pileUps(tensors),
    garbageBytes: await garbageBytes(selection, failure, failure.used),
    inputRatio:
      inputShape && earlierInputShape && facts.phase !== "optimizer"
        ? elementsOf(inputShape) / elementsOf(earlierInputShape)
        : null,
    isLogits: logitsTest(tensors),
    hasCheckpoints: files.some((file) => file.endsWith("torch/utils/checkpoint.py")),
    hasCompiledGraphs: files.some((file) => file.endsWith(GRAPH_TREES)),
  };
}

/** Whether its tensors are known as parts of a model. */
export const isOfModules = ({ failure, tensors }: Situation): boolean =>
  failure.owner === "pytorch" && areTelling(tensors);

/** The Python files that the process's tensors were made under. */
async function filesRun({ database, tree }: Selection, { processId }: Failure): Promise<string[]> {
  const stacks = await database.values(
    number("stack_id"),
    `FROM selected_sites WHERE process_id = ${processId} AND space = 'pool'`,
  );
  return [...new Set(stacks.flatMap((id) => tree.path(tree.nodeOf(id)).map((at) => tree.locations[at]!.file ?? "")))];
}

/** Since which step, and by how much, the pool has ended nearly every step fuller. */
export function growthOf({
  steps,
  failure,
}: Situation): { since: number; bytes: number; perStepBytes: number } | undefined {
  let first = steps.length - 1;
  // A pile may pause for a step.
  const isRising = (at: number): boolean =>
    steps.slice(Math.max(at - 2, 0), at).some(({ endBytes }) => endBytes < steps[at]!.endBytes);
  while (first > 0 && isRising(first)) first--;
  while (steps[first + 1] && steps[first + 1]!.endBytes <= steps[first]!.endBytes) first++;
  const rises = steps.length - 1 - first;
  const bytes = rises >= 3 ? steps.at(-1)!.endBytes - steps[first]!.endBytes : 0;
  return bytes >= Math.max(failure.used / 10, 1)
    ? { since: steps[first]!.step, bytes, perStepBytes: bytes / rises }
    : undefined;
}
