import {
  type Allocator,
  type AllocatorModel,
  type HeapSpace,
  type Known,
  LINKS,
  type Link,
  MODEL_FORMAT,
  MODEL_VERSION,
  POLICIES,
  rulesOf,
  UNKNOWN,
} from "../allocator-model/model.ts";
import type { Progress } from "../progress.ts";
import { Bench, Undetermined } from "./bench.ts";
import type { Driver } from "./driver.ts";
import * as geometry from "./geometry.ts";
import { inferPolicies } from "./policies.ts";
import { check, logUniform, recordTrace, type Workload } from "./traces.ts";

/** Experiments that are not done by then stay unknown. */
const TIME_LIMIT_MS = 25_000;
/** Several times any card's cache. */
const DEVICE_COPY_BYTES = 192 << 20;
const HOST_COPY_BYTES = 64 << 20;

/** Pinning takes time by the page, so its blocks are smaller. */
const CHECKS: Record<HeapSpace, Workload> = {
  device: { seed: 101, calls: 2000, liveBlocks: 60, size: logUniform(64 << 20) },
  pinned: { seed: 102, calls: 1000, liveBlocks: 60, size: logUniform(8 << 20) },
};

const RULES = ["poolBytes", "granularityBytes", "largestPooledBytes", "sizeClasses", "largeRoundingBytes"];

async function unlessUndetermined(experiments: () => Promise<void>): Promise<void> {
  try {
    await experiments();
  } catch (error) {
    if (!(error instanceof Undetermined)) throw error;
  }
}

/** Each experiment rests on the earlier ones. Without pools, their rules have no meaning and stay unknown. */
async function inspect(bench: Bench, workload: Workload): Promise<Allocator> {
  const names = [...RULES, "emptyPoolsKept", ...Object.keys(POLICIES), "check"];
  const found = Object.fromEntries(names.map((name) => [name, UNKNOWN])) as Allocator;
  await unlessUndetermined(async () => {
    const pools = await geometry.measurePools(bench);
    Object.assign(found, pools);
    found.largeRoundingBytes = await geometry.measureLargeRounding(bench, pools);
    found.largestPooledBytes = await geometry.measureLargestPooled(bench, pools, found.largeRoundingBytes);
    found.sizeClasses = await geometry.measureClasses(bench, pools, found.largestPooledBytes);
    if (found.largestPooledBytes === 0) return;
    found.emptyPoolsKept = await geometry.measureKeptPools(bench, pools, found.largestPooledBytes);
    Object.assign(found, await inferPolicies(bench, rulesOf(found)!));
  });
  await unlessUndetermined(async () => {
    const rules = rulesOf(found);
    if (rules) found.check = check(rules, await bench.trial((heap) => recordTrace(heap, workload)));
  });
  return found;
}

async function measureLinks(driver: Driver): Promise<AllocatorModel["bytesPerSecond"]> {
  const rates: [Link, Known<number>][] = [];
  for (const link of Object.keys(LINKS) as Link[]) {
    const bytes = link === "d2d" ? DEVICE_COPY_BYTES : HOST_COPY_BYTES;
    const ns = await driver.timeCopy(link, bytes);
    rates.push([link, ns > 0 ? Number(((bytes / ns) * 1e9).toPrecision(4)) : UNKNOWN]);
  }
  return Object.fromEntries(rates) as AllocatorModel["bytesPerSecond"];
}

/** Finds out by experiment how a card's driver allocates. */
export async function probe(driver: Driver, progress: Progress, limitMs = TIME_LIMIT_MS): Promise<AllocatorModel> {
  const deadlineMs = performance.now() + limitMs;
  const identity = await driver.card();
  progress("Making a context", 0, 4);
  const before = await driver.users();
  const context = await driver.startContext();
  progress("Timing copies", 1, 4);
  const bytesPerSecond = await measureLinks(driver);
  progress("Inspecting device memory", 2, 4);
  const bench = new Bench(driver, "device", deadlineMs);
  const device = await inspect(bench, CHECKS.device);
  progress("Inspecting pinned memory", 3, 4);
  const pinned = await inspect(new Bench(driver, "pinned", deadlineMs), CHECKS.pinned);

  // On a shared card, a second context that costs more or less than the first shows that others came, went or grew.
  const isAlone = before.processCount === 0 && (await driver.users()).processCount === 1;
  const disturbed = bench.wasDisturbed || (!isAlone && (await driver.startContext()).usedBytes !== context.usedBytes);
  const contextBytes = before.usedBytes === null || disturbed ? UNKNOWN : context.usedBytes - before.usedBytes;
  return {
    format: MODEL_FORMAT,
    version: MODEL_VERSION,
    ...identity,
    measuredAt: new Date().toISOString(),
    otherProcesses: before.processCount ?? UNKNOWN,
    disturbed,
    totalBytes: context.totalBytes,
    contextBytes,
    device,
    pinned,
    bytesPerSecond,
  };
}
