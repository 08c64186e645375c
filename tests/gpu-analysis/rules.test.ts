// Each process of a profile is judged alone, so each test gives a faulty line and its near misses a process each.
import { expect, test } from "vitest";
import { summary } from "../analysis/ask.ts";
import {
  at,
  CALL_NS,
  gpuScenario,
  KiB,
  LINK_RATE,
  MiB,
  MS,
  PAGEABLE,
  PAGEABLE_RATE,
  PINNED,
  PINNED_RATE,
  type Pointer,
  type Script,
  times,
  US,
} from "./script.ts";

type Case = (script: Script, line: string, block: Pointer) => void;

const BIG = 40 * MiB;
/** What one blocking copy of BIG pinned bytes costs. */
const COPY_NS = BIG / PINNED_RATE + CALL_NS;
const viaTorch = (line: string) => `copy_ @/opt/site-packages/torch/libtorch.so < ${line} /home/u/train.py:1`;

/** The findings of a rule, by the name of the case whose line they blame. */
async function verdicts(rule: string, cases: Record<string, Case>) {
  const programs = Object.entries(cases).map(
    ([line, play]) =>
      (script: Script) =>
        play(script, line, script.allocate("main", 256 * MiB)),
  );
  const { findings } = await summary(await gpuScenario(...programs));
  return Object.fromEntries(findings.filter((each) => each.rule === rule).map((each) => [each.function, each]));
}

const names = (found: object) => Object.keys(found).sort();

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
  expect(names(found)).toEqual(["afterAnUnseenWait", "cleared", "neighbourRead", "wholeBlockCleared"]);
  expect(found.afterAnUnseenWait.savingNs).toBe(MS + 100 * US);
  expect(found.cleared.savingNs).toBe(COPY_NS);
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

test("small-copies tells bursts from a value for each step, and leaves out the wait for a kernel", async () => {
  const perStep =
    (kernelNs: number): Case =>
    (s, line, block) =>
      times(300, () => {
        const end_ns = s.now + kernelNs;
        s.kernel(0, { start_ns: s.now, end_ns });
        s.copy(line, PINNED, block, 4, { start_ns: end_ns + US, end_ns: end_ns + 2 * US });
        s.now = s.rows.gpu_calls.at(-1)!.end_ns = end_ns + 10 * US;
      });
  const burst = (s: Script, line: string, block: Pointer, more = {}) =>
    times(500, (round) => s.copy(line, at(block, round * 64), at(PINNED, round * 64), 64, more));
  const found = await verdicts("small-copies", {
    burst,
    tinySteps: perStep(5 * US),
    lossOfEachStep: perStep(MS),
    kernelsLeftOut: (s, line, block) => {
      s.recording.all_kernels = false;
      burst(s, line, block);
    },
    batched: (s, line, block) => burst(s, line, block, { batch_index: 0 }),
    modelLoaded: (s, line, block) => burst(s, viaTorch(line), block),
    dwarfed: (s, line, block) => {
      burst(s, line, block);
      s.kernel(1000 * MS);
    },
  });
  expect(names(found)).toEqual(["burst", "tinySteps"]);
  expect(found.burst.savingNs).toBe(499 * (CALL_NS + US) - (500 * 64) / LINK_RATE);
  expect(found.tinySteps.evidence).toContain("10.0 µs each.");
});

test("the pageable rules take the saving from this run's pinned copies, or else from the link", async () => {
  const loop =
    (
      is_async: boolean,
      more: (script: Script, block: Pointer) => void = () => {},
      stack = (line: string) => line,
    ): Case =>
    (s, line, block) =>
      times(4, (round) => {
        s.copy(stack(line), block, at(PAGEABLE, round * BIG), BIG, { is_async });
        more(s, block);
        s.kernel();
      });
  const cases: Record<string, Case> = {
    measured: loop(false, (s, block) => s.copy("other", at(block, BIG), PINNED, BIG)),
    byLink: loop(false),
    noLink: loop(false, (s) => Object.assign(s, { linkRate: null })),
    awaited: loop(true, (s) => s.call("cudaStreamSynchronize", US), viaTorch),
    asynchronous: loop(true),
    nonBlocking: loop(true, undefined, viaTorch),
    once: (s, line, block) => s.copy(line, block, PAGEABLE, BIG),
    weights: (s, line, block) =>
      times(6, (round) =>
        s.copy(viaTorch(line), at(block, round * BIG), at(PAGEABLE, round * BIG), BIG, { is_async: true }),
      ),
  };
  const found = await verdicts("pageable-copies", cases);
  const cost = 4 * (BIG / PAGEABLE_RATE + CALL_NS);
  expect(names(found)).toEqual(["awaited", "byLink", "measured", "noLink"]);
  expect(found.measured.savingNs).toBe(cost - (4 * BIG) / PINNED_RATE);
  expect(found.byLink).toMatchObject({
    savingNs: cost - (4 * BIG) / LINK_RATE,
    evidence: expect.stringContaining("properties"),
  });
  expect(found.noLink.savingNs).toBeNull();
  expect(found.awaited.advice).toContain("pin_memory");
  expect(names(await verdicts("pageable-async", cases))).toEqual(["asynchronous", "nonBlocking"]);
});

test("blocking-copies saves what kernels could hide", async () => {
  const loop =
    (kernelNs: number, more = {}, idleNs = 0): Case =>
    (s, line, block) =>
      times(8, () => {
        s.copy(line, block, PINNED, BIG, more);
        s.kernel(kernelNs);
        s.now += idleNs;
      });
  const found = await verdicts("blocking-copies", {
    synchronous: loop(2 * MS),
    defaultStream: loop(MS / 2, { is_async: true }),
    ownStream: loop(2 * MS, { is_async: true, stream: 9 }),
    nothingToHideBehind: loop(10 * US),
    littleToHide: loop(100 * MS),
    busyHost: loop(2 * MS, {}, 100 * MS),
  });
  expect(names(found)).toEqual(["defaultStream", "synchronous"]);
  expect([found.synchronous.savingNs, found.defaultStream.savingNs]).toEqual([(7 * BIG) / PINNED_RATE, (7 * MS) / 2]);
});

test("strided-copies needs slow rows, or a loop that one 2D copy could make", async () => {
  const rows = { width_bytes: 4, height: MiB / 4, source_pitch: 256, target_pitch: 4 };
  const loop =
    (offset: (round: number) => number): Case =>
    (s, line, block) =>
      times(400, (round) => s.copy(line, at(block, offset(round)), at(PINNED, round * 64), 64));
  const found = await verdicts("strided-copies", {
    slowRows: (s, line, block) => s.copy(line, PINNED, block, MiB, { ...rows, ns: 5 * MS }),
    quickRows: (s, line, block) => times(200, () => s.copy(line, PINNED, block, MiB, rows)),
    rowByRow: loop((round) => round * KiB),
    contiguous: loop((round) => round * 64),
    irregular: loop((round) => round * round * 64),
  });
  expect(names(found)).toEqual(["rowByRow", "slowRows"]);
  expect(found.slowRows.savingNs).toBe(5 * MS - MiB / LINK_RATE);
});

test("unaligned-copy needs aligned copies that were faster", async () => {
  const beside =
    (ns: number, alignedBytes: number | null): Case =>
    (s, line, block) =>
      times(4, () => {
        s.copy(line, at(block, 2), PINNED, BIG, { ns });
        s.kernel();
        if (alignedBytes) s.copy("other", block, PINNED, alignedBytes);
        s.kernel();
      });
  const found = await verdicts("unaligned-copy", {
    slower: beside((2 * BIG) / PINNED_RATE, BIG),
    asFast: beside(BIG / PINNED_RATE, BIG),
    nothingToCompare: beside(10 * MS, null),
    onlyLarger: beside(10 * MS, 4 * BIG),
  });
  expect(names(found)).toEqual(["slower"]);
  expect(found.slower).toMatchObject({
    savingNs: (4 * BIG) / PINNED_RATE,
    evidence: expect.stringContaining("only 2 B"),
  });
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

test("allocation-churn leaves out a free's wait for the GPU", async () => {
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
    trimmedPool: loop({ kind: "stream-ordered", allocate_ns: 190 * US }),
    warmPool: loop({ kind: "stream-ordered" }),
    onlyWaits: loop({}, MS),
    allAtOnce: (s, line) => {
      for (const block of Array.from({ length: 20 }, () => s.allocate(line, MiB, { allocate_ns: MS }))) s.free(block);
    },
  });
  expect(names(found)).toEqual(["scratch", "trimmedPool"]);
  expect(found.scratch.savingNs).toBe(19 * 200 * US);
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

test("an imported trace without stacks, addresses or calls gives only what it can prove", async () => {
  const folder = await gpuScenario((s) => {
    const [host, device] = [
      { ...PAGEABLE, address: null },
      { address: null, kind: "device", id: null, device: 0 },
    ];
    times(4, () => {
      times(2, () => s.copy(null, device, host, BIG, { width_bytes: null, height: null, depth: null }));
      s.kernel();
    });
    s.rows.gpu_calls.length = 0;
  });
  expect((await summary(folder)).findings).toMatchObject([
    { rule: "pageable-copies", function: null, evidence: expect.stringContaining("No stack was recorded") },
  ]);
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
