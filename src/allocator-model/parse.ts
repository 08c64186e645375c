import { attempt, UserError } from "../errors.ts";
import {
  type Allocator,
  type AllocatorModel,
  type Check,
  type Known,
  LINKS,
  MODEL_FORMAT,
  MODEL_VERSION,
  POLICIES,
  rulesOf,
  UNKNOWN,
} from "./model.ts";

type Json = Record<string, unknown>;

/** What a value must be, in words and as a test. */
type Expectation = [string, (value: unknown) => boolean];

const isObject = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
const isSize = (value: unknown): value is number => isCount(value) && value > 0;

const COUNT: Expectation = ["a whole number", isCount];
const SIZE: Expectation = ["a whole number above 0", isSize];
const TEXT: Expectation = ["text", (value) => typeof value === "string"];
const RATE: Expectation = ["a number above 0", (value) => Number.isFinite(value) && (value as number) > 0];
const OBJECT: Expectation = ["an object", isObject];
const oneOf = (values: readonly unknown[]): Expectation => [
  `one of ${values.join(", ")}`,
  (value) => values.includes(value),
];

const ALLOCATOR: Record<keyof Allocator, Expectation> = {
  poolBytes: SIZE,
  granularityBytes: SIZE,
  largestPooledBytes: COUNT,
  sizeClasses: [
    "a rising list of sizes",
    (list) => Array.isArray(list) && list.every((size, at) => isSize(size) && size > (list[at - 1] ?? 0)),
  ],
  largeRoundingBytes: SIZE,
  emptyPoolsKept: ['a whole number or "all"', (value) => value === "all" || isCount(value)],
  ...(Object.fromEntries(Object.entries(POLICIES).map(([name, values]) => [name, oneOf(values)])) as Record<
    keyof typeof POLICIES,
    Expectation
  >),
  check: [
    "counts of calls and exact",
    (value) => isObject(value) && isSize(value.calls) && isCount(value.exact) && value.exact <= value.calls,
  ],
};

/** A key that is missing is unknown, and one that this release does not know is ignored. `source` names it in errors. */
export function parseModel(text: string, source: string): AllocatorModel {
  const refuse = (fault: string): never => {
    throw new UserError(`${source} ${fault}; give a file that \`tidemark probe\` wrote`);
  };
  const pick = <T>(from: Known<Json>, path: string, expectations: Record<string, Expectation>): T => {
    const entries = Object.entries(expectations).map(([key, [words, holds]]) => {
      const value = (from === UNKNOWN ? UNKNOWN : from[key]) ?? UNKNOWN;
      return value === UNKNOWN || holds(value) ? [key, value] : refuse(`is damaged: ${path}${key} must be ${words}`);
    });
    return Object.fromEntries(entries);
  };
  const allocator = (from: Known<Json>, path: string): Allocator => {
    const read = pick<Allocator>(from, path, ALLOCATOR);
    const fault = contradictionIn(read);
    if (fault) refuse(`is damaged: ${path}${fault}`);
    return { ...read, check: read.check === UNKNOWN ? UNKNOWN : checkOf(read.check) };
  };

  const json = attempt((): unknown => JSON.parse(text));
  if (json === undefined && text.includes(MODEL_FORMAT)) refuse("is damaged: it is not valid JSON");
  if (!isObject(json) || json.format !== MODEL_FORMAT || !isSize(json.version))
    return refuse("is not an allocator model");
  if (json.version > MODEL_VERSION) {
    throw new UserError(
      `${source} has version ${json.version}, newer than the ${MODEL_VERSION} that this Tidemark reads; upgrade Tidemark`,
    );
  }
  const parts = pick<Record<string, Known<Json>>>(json, "", { device: OBJECT, pinned: OBJECT, bytesPerSecond: OBJECT });
  const rates = Object.fromEntries(Object.keys(LINKS).map((link) => [link, RATE]));
  return {
    format: MODEL_FORMAT,
    version: MODEL_VERSION,
    ...pick<Omit<AllocatorModel, "format" | "version">>(json, "", {
      card: TEXT,
      driver: TEXT,
      measuredAt: TEXT,
      otherProcesses: COUNT,
      disturbed: oneOf([true, false]),
      totalBytes: SIZE,
      contextBytes: COUNT,
    }),
    device: allocator(parts.device!, "device."),
    pinned: allocator(parts.pinned!, "pinned."),
    bytesPerSecond: pick(parts.bytesPerSecond!, "bytesPerSecond.", rates),
  };
}

const checkOf = ({ calls, exact }: Check): Check => ({ calls, exact });

function contradictionIn(allocator: Allocator): string | undefined {
  const rules = rulesOf(allocator);
  if (rules === undefined) return undefined;
  if (rules.poolBytes % rules.granularityBytes !== 0) return "poolBytes must be a multiple of granularityBytes";
  if (rules.largestPooledBytes > rules.poolBytes) return "largestPooledBytes must not exceed poolBytes";
  const lastClass = rules.sizeClasses.at(-1) ?? 0;
  return lastClass === rules.largestPooledBytes ? undefined : "sizeClasses must end with largestPooledBytes";
}
