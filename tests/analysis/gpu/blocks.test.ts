import { expect, test } from "vitest";
import { at, MiB, MS, times, US } from "./script.ts";
import { type Case, names, verdicts } from "./verdicts.ts";

test("managed-ping-pong needs the same pages to return, unasked", async () => {
  const trips =
    (count: number, { cause = "coherence", step = 0, kinds = ["h2d", "d2h"] } = {}): Case =>
    (s, line) => {
      const block = s.allocate(line, 1024 * MiB, { space: "managed" });
      times(count, (round) => {
        for (const kind of kinds) s.migrate(kind, at(block, round * step), MiB, cause);
      });
    };
  const found = await verdicts("managed-ping-pong", {
    oneCorner: trips(5),
    peers: trips(5, { kinds: ["d2d", "d2d"] }),
    thereAndBack: trips(1),
    eachPageOnce: trips(5, { step: MiB }),
    prefetched: trips(5, { cause: "user" }),
    evicted: trips(5, { cause: "eviction" }),
  });
  expect(names(found)).toEqual(["oneCorner", "peers"]);
  expect(found.oneCorner).toMatchObject({ space: "managed", savingNs: 8 * MS });
  expect(found.peers.evidence).toContain("between GPUs");
});

test("allocation-churn leaves out a free's wait for the GPU, and the ledger's samples", async () => {
  const loop =
    (more: object, waitNs = 0): Case =>
    (s, line) =>
      times(20, () => {
        const block = s.allocate(line, MiB, more);
        s.kernel(0, { start_ns: s.now, end_ns: s.now + waitNs });
        s.free(block, waitNs + 10 * US);
      });
  const found = await verdicts("allocation-churn", {
    scratch: loop({ allocate_ns: 190 * US }, MS),
    sampled: (s, line) =>
      times(20, () => {
        s.free(s.allocate(line, MiB, { allocate_ns: 190 * US }), 60 * US);
        s.rows.gpu_allocations.at(-1)!.free_ns = 10 * US;
      }),
    trimmedPool: loop({ kind: "stream-ordered", allocate_ns: 190 * US }),
    slowButKept: (s, line, block) => {
      loop({ kind: "stream-ordered", allocate_ns: 190 * US })(s, line, block);
      for (const { process_id, call_id } of s.rows.gpu_allocations.filter((row) => row.process_id === s.process_id)) {
        s.rows.gpu_pool_levels.push({ process_id, call_id, change: "allocate", release_threshold: null });
      }
    },
    warmPool: loop({ kind: "stream-ordered" }),
    onlyWaits: loop({}, MS),
    allAtOnce: (s, line) => {
      for (const block of Array.from({ length: 20 }, () => s.allocate(line, MiB, { allocate_ns: MS }))) s.free(block);
    },
  });
  expect(names(found)).toEqual(["sampled", "scratch", "trimmedPool"]);
  expect(found.scratch.savingNs).toBe(19 * 200 * US);
  expect(found.sampled.savingNs).toBe(19 * 200 * US);
  expect(found.trimmedPool.advice).toContain("ReleaseThreshold");
});

test("fragmentation counts holes only where they raise the peak", async () => {
  const thin =
    (isKept: (index: number) => boolean, laterBytes: number): Case =>
    (s, line) => {
      const blocks = Array.from({ length: 200 }, (_, index) =>
        s.allocate(line, MiB, { address: 2 ** 41 + index * MiB }),
      );
      for (const [index, block] of blocks.entries()) if (!isKept(index)) s.free(block);
      s.allocate("main", laterBytes);
    };
  const found = await verdicts("fragmentation", {
    everyOther: thin((index) => index % 2 === 0, 200 * MiB),
    firstHalf: thin((index) => index < 100, 200 * MiB),
    neverNeeded: thin((index) => index % 2 === 0, 2 * MiB),
  });
  expect(names(found)).toEqual(["everyOther"]);
  expect(found.everyOther.savingBytes).toBe(100 * MiB);
});
