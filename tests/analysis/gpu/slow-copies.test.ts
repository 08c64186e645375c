import { expect, test } from "vitest";
import { summary } from "../ask.ts";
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
import { BIG, type Case, names, verdicts, viaTorch } from "./verdicts.ts";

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
    queued: (s, line, block) =>
      times(150, (round) => {
        const start_ns = 100 * MS + round * US;
        s.copy(line, at(block, round * 64), at(PINNED, round * 64), 64, { start_ns, end_ns: start_ns + US });
        s.now = s.rows.gpu_calls.at(-1)!.end_ns = s.now + (round === 7 ? MS : 3 * US);
      }),
    tinySteps: perStep(5 * US),
    lossOfEachStep: perStep(MS),
    kernelsLeftOut: (s, line, block) => {
      s.recording.all_kernels = false;
      burst(s, line, block);
    },
    batched: (s, line, block) => burst(s, line, block, { batch_index: 0 }),
    inGraphOfUnknownNodes: (s, line, block) => {
      burst(s, line, block);
      for (const call of s.rows.gpu_calls.slice(-500)) call.name = "cuGraphLaunch";
    },
    modelLoaded: (s, line, block) => burst(s, viaTorch(line), block),
    inLongRun: (s, line, block) => {
      burst(s, line, block);
      s.now += 10_000 * MS;
      s.kernel();
    },
    modelMoved: (s, line, block) =>
      times(3, () => {
        burst(s, viaTorch(line), block);
        s.now += 1000 * MS;
        s.kernel();
      }),
    afterLongStart: (s, line, block) => {
      s.now += 10_000 * MS;
      burst(s, line, block);
    },
    dwarfed: (s, line, block) => {
      burst(s, line, block);
      s.kernel(1000 * MS);
    },
  });
  expect(names(found)).toEqual(["afterLongStart", "burst", "queued", "tinySteps"]);
  expect(found.queued.evidence).toContain("3.00 µs each");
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
    cupy: loop(false, undefined, (line) => `set @/opt/site-packages/cupy/_core/core.so < ${line} /home/u/a.py:1`),
    asynchronous: loop(true),
    nonBlocking: loop(true, undefined, viaTorch),
    once: (s, line, block) => s.copy(line, block, PAGEABLE, BIG),
    oneSlowCall: (s, line, block) =>
      times(30, (round) => {
        s.copy(line, block, PAGEABLE, 80 * KiB, round === 7 ? { ns: 10 * MS } : {});
        s.kernel();
      }),
    trainer: (s, line, block) => {
      const move = `_apply @/opt/site-packages/torch/libtorch.so < ${line} /home/u/train.py:1`;
      times(6, (round) => s.copy(move, block, at(PAGEABLE, (round + 4) * BIG), BIG));
      loop(false, undefined, viaTorch)(s, line, block);
    },
    weights: (s, line, block) =>
      times(6, (round) =>
        s.copy(viaTorch(line), at(block, round * BIG), at(PAGEABLE, round * BIG), BIG, { is_async: true }),
      ),
  };
  const found = await verdicts("pageable-copies", cases);
  const cost = 4 * (BIG / PAGEABLE_RATE + CALL_NS);
  expect(names(found)).toEqual(["awaited", "byLink", "cupy", "measured", "noLink", "trainer"]);
  expect(found.trainer.savingNs).toBe(found.byLink.savingNs);
  expect(found.cupy.advice).toContain("(cupyx.empty_pinned, and set())");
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
