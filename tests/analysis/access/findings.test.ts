import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Replay } from "../../../src/analysis/access/replay.ts";
import { MiB, pairs, recorded } from "../../collectors/access/support.ts";
import { gpuTables, isRecorded, recordingOf } from "../../collectors/cuda/fixtures.ts";
import { store } from "../../profile/stored.ts";
import { tidemarkJson } from "../../support/index.ts";

test("the blocks of blocks.cu get their three findings, which name the kernel", async () => {
  const findings = await (await recorded("access_blocks")).findings();
  expect(findings).toMatchObject([
    { rule: "unused-allocation", function: "unused_block", space: "device", savingBytes: 64 * MiB },
    { rule: "oversized-allocation", function: "roomy_block", savingBytes: 48 * MiB },
    { rule: "uncoalesced", function: "strided_block", savingBytes: 0 },
  ]);
  expect(findings[1].evidence).toContain("kernel dense");
  expect(findings[2].evidence).toMatch(/^Kernel strided \(blocks\.cu:\d+\) .* 12\.5%/);
});

describe("the example", () => {
  const peakOf = async (name) => (await gpuTables(name)).peaks.find(({ space }) => space === "device")!.peak_bytes;

  test.each([
    ["unused", "unused-allocation", "make_spare"],
    ["oversized", "oversized-allocation", "make_table"],
    ["early", "early-allocation", "make_result"],
    ["late", "late-free", "make_input"],
    ["idle", "idle-allocation", "make_weights"],
  ])("loses what was predicted of its peak when %s is fixed", async (fault, rule, name) => {
    const findings = (await (await recorded("access_waste")).findings()).filter((finding) => finding.rule === rule);
    const fall = (await peakOf("access_waste")) - (await peakOf(`access_waste_${fault}`));
    expect(fall).toBeGreaterThan(20 * MiB);
    expect(findings).toMatchObject([{ function: name, savingBytes: fall }]);
  });

  test("loses their sum when all are fixed", async () => {
    const findings = await (await recorded("access_waste")).findings();
    const predicted = findings.reduce((sum, { savingBytes }) => sum + savingBytes, 0);
    expect(pairs(findings)).toContain("uncoalesced make_particles");
    expect((await peakOf("access_waste")) - (await peakOf("access_waste_all"))).toBe(predicted);
    expect(await (await recorded("access_waste_all")).findings()).toEqual([]);
  });
});

test("a run that repeats the example thousands of times gets the same savings", async () => {
  const tables = await gpuTables("access_waste");
  const shifted = (row, turn) => {
    const step = (column) => (/^(work|block)_id$/.test(column) ? 1e6 : column.endsWith("_ns") ? 1e10 : 0);
    return Object.fromEntries(
      Object.entries(row).map(([key, value]) => [key, typeof value === "number" ? value + turn * step(key) : value]),
    );
  };
  for (const name of ["access_blocks", "access_work", "access_uses"] as const) {
    tables[name] = Array.from({ length: 4000 }, (_, turn) =>
      tables[name].map((row) => shifted(row, turn)),
    ).flat() as never;
  }
  const savings = (findings) => findings.map(({ rule, savingBytes }) => [rule, savingBytes]);
  const { findings } = tidemarkJson(["report", await store(tables)]);
  expect(savings(findings)).toEqual(savings(await (await recorded("access_waste")).findings()));
});

describe("what was not measured", () => {
  test.each([
    ["access_filtered", /kernel strided were left out by the kernel patterns/, []],
    ["access_every", /kernel dense were left out by --access-every/, ["uncoalesced strided_block"]],
  ] as const)("in %s is named, and nothing that was live then is called waste", async (name, message, left) => {
    const run = await recorded(name);
    expect(await run.warnings()).toMatchObject([{ code: "access-filtered", message: expect.stringMatching(message) }]);
    expect(pairs(await run.findings())).toEqual(left);
    expect((await run.byFunction("access")).dense_block.readBytes).toBe(64 * MiB);
  });

  test.runIf(isRecorded("access_engines"))("includes textures and tensor copies, but not bulk copies", async () => {
    const run = await recorded("access_engines");
    expect((await run.warnings()).map(({ message }) => message)).toEqual([
      expect.stringContaining("kernel tensor make tensor copies"),
      expect.stringContaining("kernel textured read textures"),
    ]);
    expect(await run.byFunction("access")).toMatchObject({
      bulk_source: { readBytes: 8 * MiB, workingSetBytes: 8 * MiB },
      bulk_target: { writtenBytes: 8 * MiB, efficiency: 1 },
      texture_target: { writtenBytes: 8 * MiB },
    });
    expect(pairs(await run.findings())).toEqual(["unused-allocation unused_block"]);
  });
});

describe.runIf(isRecorded("access_tensors"))("PyTorch's tensors", () => {
  test("are blamed on their Python lines, and cuBLAS's own memory is not judged", async () => {
    const run = await recorded("access_tensors");
    const findings = await run.findings();
    expect(pairs(findings)).toEqual([
      "late-free roomy_tensor",
      "oversized-allocation roomy_tensor",
      "uncoalesced matrix_tensor",
      "unused-allocation unused_tensor",
    ]);
    expect(findings.every(({ space, file }) => space === "pool" && file.endsWith("tensors.py"))).toBe(true);
    const blocks = await run.rows("access-block");
    expect(blocks.filter(({ space }) => space === "device").map(({ doubt }) => doubt)).toEqual(["library"]);
    const [pool] = await run.selection.database.rows("SELECT peak_bytes FROM peaks WHERE space = 'pool'");
    const printed = JSON.parse(recordingOf("access_tensors").stdout);
    expect([pool, printed.result]).toEqual([{ peak_bytes: printed.peakAllocated }, 2048 ** 3]);
    expect(await run.warnings()).toEqual([]);
  });

  test("are not called unused where a graph or a tensor copy may reach them", async () => {
    const run = await recorded("access_hidden_tensors");
    expect(JSON.parse(recordingOf("access_hidden_tensors").stdout).result).toBe(16 * 2048);
    expect((await run.byFunction("access-block")).captured_tensor.doubt).toBe("captured");
    expect((await run.findings()).filter(({ rule }) => /unused|oversized|uncoalesced/.test(rule))).toEqual([]);
  });
});

test("a replay agrees with the peak of the changed run, moment by moment", () => {
  const time = fc.integer({ min: 0, max: 12 });
  const block = fc.record({
    times: fc.tuple(time, time, time, time),
    bytes: fc.integer({ min: 1, max: 9 }),
    isChanged: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.array(block), (made) => {
      const blocks = made.map(({ times, ...rest }) => {
        const [startNs, fromNs, untilNs, endNs] = times.toSorted((a, b) => a - b) as typeof times;
        return { ...rest, startNs, fromNs, untilNs, endNs: endNs === 12 ? Infinity : endNs };
      });
      const peak = (isHeld) => {
        const live = (ns) => blocks.filter((each) => each.startNs <= ns && ns < each.endNs && isHeld(each, ns));
        return Math.max(...Array.from({ length: 13 }, (_, ns) => live(ns).reduce((sum, { bytes }) => sum + bytes, 0)));
      };
      const replay = new Replay(blocks);
      const changed = peak(({ isChanged, fromNs, untilNs }, ns) => !isChanged || ns < fromNs || ns >= untilNs);
      expect(replay.peakBytes).toBe(peak(() => true));
      expect(replay.fallWith(blocks.filter(({ isChanged }) => isChanged))).toBe(replay.peakBytes - changed);
    }),
    { seed: 9 },
  );
});
