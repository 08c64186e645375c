import fc from "fast-check";
import { expect, test } from "vitest";
import { Overwritten } from "../../../src/analysis/gpu/overwrites.ts";
import { summary } from "../ask.ts";
import { at, gpuScenario, KiB, MiB, MS, PINNED, type Pointer, type Script, times, US } from "./script.ts";
import { BIG, type Case, COPY_NS, names, verdicts } from "./verdicts.ts";

test("dead-copy needs a write of all its bytes, with nothing that could read them in between", async () => {
  const between =
    (step: (script: Script, block: Pointer) => void): Case =>
    (s, line, block) => {
      s.copy(line, block, PINNED, BIG);
      step(s, block);
      s.memset("clear", block, BIG);
    };
  const nowhere = { address: null, kind: null, id: null };
  const found = await verdicts("dead-copy", {
    cleared: between(() => {}),
    neighbourRead: between((s, block) => s.copy("other", PINNED, at(block, BIG), MiB)),
    afterAnUnseenWait: (s, line, block) => {
      s.copy(line, block, PINNED, BIG, { start_ns: s.now + 50 * MS, end_ns: s.now + 51 * MS });
      s.now = s.rows.gpu_calls.at(-1)!.end_ns = s.now + 51 * MS;
      s.memset("clear", block, BIG);
    },
    readAcrossMappings: (s, line) => {
      const [first, second] = [0, 1].map(() => s.allocate("main", BIG, { kind: "virtual" }));
      s.copy(line, second, PINNED, BIG);
      s.copy("other", PINNED, first, 2 * BIG);
      s.memset("clear", second, BIG);
    },
    wholeBlockCleared: (s, line, block) => {
      s.copy(line, at(block, MiB), PINNED, BIG);
      s.memset("clear", block, 256 * MiB);
    },
    earlyClock: (s, line, block) => {
      s.now = -100 * MS;
      s.spans.push([s.now, 0]);
      between(() => {})(s, line, block);
    },
    inHalves: (s, line, block) => {
      s.copy(line, block, PINNED, BIG);
      times(2, (half) => s.memset("clear", at(block, (half * BIG) / 2), BIG / 2));
    },
    chunks: (s, line, block) => {
      times(4, (chunk) => s.copy(line, at(block, chunk * BIG), PINNED, BIG));
      s.memset("clear", block, 4 * BIG);
    },
    lastIsUsed: (s, line, block) => times(3, () => s.copy(line, block, PINNED, BIG)),
    sameRows: (s, line, block) =>
      times(2, () => s.copy(line, block, PINNED, BIG, { width_bytes: KiB, height: BIG / KiB, target_pitch: 2 * KiB })),
    sameBytes: (s, line, block) => times(3, () => s.copy(line, block, PINNED, BIG, { content_hash: 5 })),
    kernel: between((s) => s.kernel()),
    peersKernel: between((s) => s.kernel(US, { device: 1 })),
    runningKernel: between((s) => s.kernel(0, { start_ns: 0, end_ns: s.now + MS, stream: 9 })),
    partlyRead: between((s, block) => s.copy("other", PINNED, at(block, BIG - 1), 8)),
    wholeBlockRead: between((s, block) => s.copy("other", PINNED, block, 256 * MiB)),
    sentToPeer: between((s, block) => s.copy("other", s.allocate("main", BIG, { device: 1 }), block, BIG)),
    unknownCopy: between((s) => s.copy(null, nowhere, { ...nowhere, device: 0 }, 8)),
    filteredKernels: between((s) => Object.assign(s.recording, { all_kernels: false })),
    lostRecords: between((s) => Object.assign(s.recording, { lost_count: 1 })),
    pausedRecording: between((s) => s.spans.push([0, s.now - 1], [s.now, s.now + MS])),
    beforeTheWindow: between((s) => s.spans.push([s.now, s.now + MS])),
    partlyCleared: (s, line, block) => {
      s.copy(line, block, PINNED, BIG);
      s.memset("clear", block, BIG - 1);
    },
    everyOtherRow: (s, line, block) => {
      s.copy(line, block, PINNED, BIG);
      s.copy("other", block, PINNED, BIG, { width_bytes: KiB, height: BIG / KiB, target_pitch: 2 * KiB });
    },
  });
  expect(names(found)).toEqual([
    ...["afterAnUnseenWait", "chunks", "cleared", "earlyClock", "inHalves", "lastIsUsed", "neighbourRead", "sameRows"],
    "wholeBlockCleared",
  ]);
  expect(found.chunks).toMatchObject({ savingNs: 4 * COPY_NS, advice: expect.stringContaining("drop this copy") });
  expect(found.lastIsUsed.advice).toContain("keep the line, which made 1 more");
  expect(found.afterAnUnseenWait.savingNs).toBe(MS + 100 * US);
  expect(found.cleared.savingNs).toBe(COPY_NS);
});

test("a write is dead if the next touch of each of its bytes is a write", () => {
  const touches = fc.array(fc.tuple(fc.boolean(), fc.nat(15), fc.integer({ min: 1, max: 8 })), { maxLength: 12 });
  const agrees = fc.property(touches, (list) => {
    const all = list.map(([writes, from, length], id) => ({
      ...{ processId: 1, id, group: 0, writes, from, to: from + length },
      ...{ startNs: id, endNs: id, lull: 0, rows: null },
    }));
    const overwritten = new Overwritten();
    for (const touch of all.toReversed()) {
      const bytes = Array.from({ length: touch.to - touch.from }, (_, index) => touch.from + index);
      const next = bytes.map((byte) => all.find(({ id, from, to }) => id > touch.id && from <= byte && byte < to));
      expect(overwritten.take(touch)).toBe(touch.writes && next.every((each) => each?.writes) ? next[0] : undefined);
    }
  });
  fc.assert(agrees, { seed: 1, numRuns: 500 });
});

test("redundant-copy needs equal hashes, and never advises dropping a copy that may reset a buffer", async () => {
  const loop =
    (hash: (round: number) => number | null, step: (script: Script, block: Pointer) => void = () => {}): Case =>
    (s, line, block) =>
      times(4, (round) => {
        s.copy(line, block, PINNED, BIG, { content_hash: hash(round) });
        step(s, block);
      });
  const same = () => 5;
  const found = await verdicts("redundant-copy", {
    backToBack: loop(same),
    kernels: loop(same, (s) => s.kernel()),
    unseenKernels: loop(same, (s) => Object.assign(s.recording, { all_kernels: false })),
    besideAnother: loop(same, (s, block) => s.copy("other", at(block, BIG), PINNED, BIG, { content_hash: s.now })),
    downloads: (s, line, block) => times(2, () => s.copy(line, PINNED, block, BIG, { content_hash: 5 })),
    polled: (s, line, block) =>
      times(4, () => {
        s.kernel();
        s.copy(line, PINNED, block, BIG, { content_hash: 5 });
      }),
    noHashes: loop(() => null),
    alternating: loop((round) => round % 2),
    partlyOverwritten: loop(same, (s, block) => s.memset("clear", at(block, MiB), 8)),
  });
  expect(names(found)).toEqual(["backToBack", "besideAnother", "downloads", "kernels", "unseenKernels"]);
  expect(found.backToBack).toMatchObject({ savingNs: 3 * COPY_NS, advice: expect.stringMatching(/^Upload once/) });
  for (const { evidence, advice } of [found.kernels, found.unseenKernels]) {
    expect(evidence).toContain("may have changed");
    expect(advice).toContain("must not be dropped");
  }
});

test("round-trip blames the way back", async () => {
  const trip =
    (back: number | null, step: (script: Script, block: Pointer) => Pointer | undefined = () => undefined): Case =>
    (s, line, block) => {
      s.copy("download", PINNED, block, BIG, { content_hash: back && 5 });
      s.copy(line, step(s, block) ?? block, PINNED, BIG, { content_hash: back });
    };
  const found = await verdicts("round-trip", {
    unchanged: trip(5),
    restored: trip(5, (s) => void s.kernel()),
    toPeer: trip(5, (s) => s.allocate("main", BIG, { device: 1 })),
    inputFetched: (s, line, block) => {
      s.copy("upload", block, PINNED, BIG, { content_hash: 5 });
      s.kernel();
      s.copy(line, PINNED, block, BIG, { content_hash: 5 });
    },
    changed: trip(6),
    noHashes: trip(null),
    cleared: trip(5, (s, block) => void s.memset("clear", block, BIG)),
  });
  expect(names(found)).toEqual(["inputFetched", "restored", "toPeer", "unchanged"]);
  expect(found.unchanged.savingNs).toBe(COPY_NS);
  expect(found.restored.advice).toContain("must not be dropped");
  expect(found.toPeer.advice).toContain("cudaMemcpyPeer");
});

test("invalid-copy also finds copies that CUDA let run", async () => {
  const overrun =
    (kind: string, bytes: number): Case =>
    (s, line) =>
      s.copy(line, s.allocate("main", 1000, { kind }), PINNED, bytes);
  const afterFree =
    (kind: string): Case =>
    (s, line) => {
      const block = s.allocate("main", MiB, { kind });
      s.free(block);
      s.copy(line, PINNED, { ...block, id: null }, 8);
    };
  const found = await verdicts("invalid-copy", {
    pastTheEnd: overrun("stream-ordered", 1024),
    exactFit: overrun("stream-ordered", 1000),
    acrossMappings: overrun("virtual", 1024),
    backInThePool: afterFree("stream-ordered"),
    perhapsMappedAgain: afterFree("plain"),
  });
  expect(names(found)).toEqual(["backInThePool", "pastTheEnd"]);
  expect(found.pastTheEnd.evidence).toContain("ran 24 B past the end");
});

test("a line is reported once, for its worst process, and --device narrows it", async () => {
  const rank = (count: number, device: number) => (s: Script) => {
    const block = s.allocate("main", BIG, { device });
    times(count, () => s.copy("upload", block, PINNED, BIG));
    s.recording = { evicted_count: device };
  };
  const folder = await gpuScenario(rank(2, 0), rank(4, 1));
  const evidence = expect.stringMatching(
    /Likewise in 1 other process. These figures cover only the events that were kept/,
  );
  expect((await summary(folder)).findings).toMatchObject([{ rule: "dead-copy", savingNs: 3 * COPY_NS, evidence }]);
  expect((await summary(folder, { device: 0 })).findings).toMatchObject([{ savingNs: COPY_NS }]);
});
