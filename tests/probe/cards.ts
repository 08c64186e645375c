import { join } from "node:path";
import type { Geometry, HeapSpace, Rules } from "../../src/allocator-model/model.ts";
import { type Placed, roundUp, Simulator } from "../../src/allocator-model/simulator.ts";
import type { Ledger } from "../../src/analysis/gpu-ledger/ledger.ts";
import type { Driver } from "../../src/probe/driver.ts";
import type { Call } from "../../src/probe/traces.ts";
import { compile, ROOT } from "../support/index.ts";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const CONTEXT_BYTES = 300 * MiB;
export const MODEL_V1 = join(ROOT, "tests/probe/fixtures/model-v1.json");

export const HOPPER_SIZES: Geometry = {
  poolBytes: 2 * MiB,
  granularityBytes: 512,
  largestPooledBytes: 2 * MiB,
  sizeClasses: [2 * MiB],
  largeRoundingBytes: 2 * MiB,
  emptyPoolsKept: 0,
};
export const HOPPER: Rules = {
  ...HOPPER_SIZES,
  ...{ fit: "best", ties: "oldest", poolChoice: "any", grows: "when-nothing-fits" },
  ...{ splits: true, coalesces: true, roundsToClass: false },
};

export const callsOf = (rows: [number, number, number][]): Call[] =>
  rows.map(([bytes, address, usedBytes]) => ({ bytes, address, usedBytes }));

export interface Allocator {
  readonly usedBytes: number;
  allocate(bytes: number): number;
  free(address: number): void;
}

export function following(rules: Rules): Allocator {
  const simulator = new Simulator(rules);
  const blocks = new Map<number, Placed>();
  let largeCount = 0;
  return {
    get usedBytes() {
      return simulator.usedBytes;
    },
    allocate(bytes) {
      const block = simulator.allocate(bytes);
      const address = block.pool ? block.pool.id * rules.poolBytes + block.offset : 2 ** 46 + largeCount++ * 2 ** 30;
      blocks.set(address, block);
      return address;
    },
    free: (address) => simulator.free(blocks.get(address)!),
  };
}

/** Shares no code with the simulator: pools of 1 MiB for each class, with blocks of 256 bytes, placed by `choose`. */
export function listAllocator(classes: number[], choose: (starts: number[]) => number | undefined): Allocator {
  let pools: { base: number; sizeClass: number; blocks: Map<number, number> }[] = [];
  const large = new Map<number, number>();
  let nextBase = 0;
  const gapsIn = ({ base, blocks }: (typeof pools)[number], bytes: number) => {
    const edges = [...blocks, [base + MiB, 0] as const].sort((a, b) => a[0] - b[0]);
    const starts = [base, ...edges.map(([address, size]) => address + size)];
    return starts.filter((start, at) => at < edges.length && edges[at]![0] - start >= bytes);
  };
  const poolAt = (address: number) => pools.find(({ base }) => address >= base && address < base + MiB)!;
  return {
    get usedBytes() {
      return [...large.values()].reduce((sum, bytes) => sum + bytes, pools.length * MiB);
    },
    allocate(requested) {
      const sizeClass = classes.findIndex((largest) => requested <= largest);
      nextBase += 2 ** 30;
      if (sizeClass < 0) {
        large.set(nextBase, roundUp(requested, 128 * KiB));
        return nextBase;
      }
      const bytes = roundUp(requested, 256);
      const address =
        choose(pools.flatMap((pool) => (pool.sizeClass === sizeClass ? gapsIn(pool, bytes) : []))) ?? nextBase;
      if (address === nextBase) pools.push({ base: nextBase, sizeClass, blocks: new Map() });
      poolAt(address).blocks.set(address, bytes);
      return address;
    },
    free(address) {
      if (!large.delete(address)) poolAt(address).blocks.delete(address);
      pools = pools.filter(({ blocks }) => blocks.size > 0);
    },
  };
}

/** `otherBytes` is asked at every reading of the device's memory. */
export function cardWith(make: () => Allocator, otherBytes = () => 0): Driver {
  let spaces = { device: make(), pinned: make() };
  const used = (space: HeapSpace) => spaces[space].usedBytes + (space === "device" ? CONTEXT_BYTES + otherBytes() : 0);
  return {
    card: async () => ({ card: "Simulated", driver: "1" }),
    users: async () => ({ usedBytes: otherBytes(), processCount: 0 }),
    async startContext() {
      spaces = { device: make(), pinned: make() };
      return { usedBytes: used("device"), totalBytes: 2 ** 33 };
    },
    allocate: async (space, bytes) => ({
      before: used(space),
      address: spaces[space].allocate(bytes),
      after: used(space),
    }),
    async free(space, address) {
      const before = used(space);
      spaces[space].free(address);
      return { before, after: used(space) };
    },
    timeCopy: async (link, bytes) => bytes / (link.endsWith("Pageable") ? 5 : 50),
  };
}

/** Builds the stand-in for NVML in `folder`, and returns its path. */
export function buildNvml(folder: string): string {
  const name = "libnvidia-ml.so.1";
  return compile("tests/probe/programs/nvml.c", ["-shared", "-fPIC", `-Wl,-soname,${name}`], {
    output: join(folder, name),
  });
}

/** The bytes of each line at a ledger's peak, by its owner or kind. */
export function linesOf({ peak }: Ledger): Record<string, number> {
  return Object.fromEntries(peak!.lines.map(({ kind, owner, bytes }) => [owner ?? kind, bytes]));
}
