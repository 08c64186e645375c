import { describe, expect, test } from "vitest";
import { tidemark, tidemarkJson } from "../../support/index.ts";
import { isRecorded, recordingOf } from "../cuda/fixtures.ts";
import { lineOf, MiB, pairs, recorded } from "./support.ts";

describe("four blocks of 64 MiB", () => {
  test("have the efficiencies and touched shares of the table in blocks.cu", async () => {
    const run = await recorded("access_blocks");
    expect(await run.byFunction("access")).toMatchObject({
      dense_block: { kernel: "dense", efficiency: 1, readBytes: 64 * MiB, writtenBytes: 64 * MiB, reuse: 2 },
      strided_block: { kernel: "strided", efficiency: 0.125, pattern: "strided", movedBytes: 128 * MiB },
      roomy_block: { kernel: "dense", efficiency: 1, pattern: "contiguous", workingSetBytes: 16 * MiB },
    });
    expect(await run.byFunction("access-block")).toMatchObject({
      dense_block: { touchedShare: 1, useCount: 1, doubt: null },
      strided_block: { touchedShare: 1 },
      roomy_block: { touchedShare: 0.25 },
      unused_block: { touchedShare: 0, firstUseNs: null, lastUseNs: null },
    });
    const heat = "SELECT start_byte, bytes FROM access_heat WHERE bytes < 67108864";
    expect(await run.selection.database.rows(heat)).toEqual([{ start_byte: 0, bytes: 16 * MiB }]);
  });

  test("give a kernel's working set against the L2 cache", async () => {
    const run = await recorded("access_blocks");
    const [card] = await run.selection.database.rows("FROM gpu_properties");
    const dense = (await run.rows("access-kernel")).find(({ kernel }) => kernel === "dense");
    expect(dense).toMatchObject({ launches: 2, workingSetBytes: 64 * MiB, l2Share: (64 * MiB) / card!.l2_bytes });
  });

  test("show in the report and in top", async () => {
    const { folder } = await recorded("access_blocks");
    const { stdout } = tidemark(["report", folder], { env: { COLUMNS: "140" } });
    expect(stdout).toMatch(/12\.5% +strided +0\.25x +strided +strided_block/);
    expect(stdout).toMatch(/the device peak would be 64\.0 MiB,\s+not 256 MiB/);
    expect(stdout).toContain("all times are distorted");
    const [worst] = tidemarkJson(["top", folder, "--by", "access-line", "--sort", "excessBytes"]);
    expect(worst).toMatchObject({ excessBytes: 112 * MiB, kernelLine: lineOf("blocks.cu", "void strided(") });
  });
});

test("each way of reaching memory has its figures, on its own line", async () => {
  const run = await recorded("access_patterns");
  const lines = await run.byFunction("access-line");
  const at = (text: string) => ({
    kernelFile: expect.stringMatching(/patterns\.cu$/),
    kernelLine: lineOf("patterns.cu", text),
  });
  const whole = { efficiency: 1, pattern: "contiguous", excessBytes: 0 };
  expect(lines).toMatchObject({
    vectors_block: { ...whole, writtenBytes: 4 * MiB, requests: 8192 },
    atomics_block: { ...whole, readBytes: 4 * MiB, writtenBytes: 4 * MiB, movedBytes: 4 * MiB, ...at("atomicAdd(") },
    partial_block: { ...whole, writtenBytes: MiB, requests: 32768 },
    broadcast_block: { ...whole, readBytes: 4 * MiB, movedBytes: MiB },
    scattered_block: { pattern: "scattered", efficiency: expect.closeTo(0.125, 3) },
    columns_block: { pattern: "strided", efficiency: 0.125 },
    stencil_block: { pattern: "stencil", readBytes: 3 * (4 * MiB - 8), ...at("in[INDEX - 1]") },
    low_block: { ...whole, writtenBytes: 2 * MiB },
    high_block: { ...whole, writtenBytes: 2 * MiB },
    staged_block: { ...whole, readBytes: 4 * MiB, ...at("__pipeline_memcpy_async") },
    generic_block: { ...whole, writtenBytes: 4 * MiB, ...at("void storeAnywhere") },
  });
  expect(await run.byFunction("access")).toMatchObject({
    broadcast_block: { reuse: 32, workingSetBytes: MiB / 8 },
    columns_block: { reuse: 1 },
    stencil_block: { reuse: expect.closeTo(3, 3) },
  });
  const wasteful = pairs(await run.findings()).filter((pair) => !pair.startsWith("late-free"));
  expect(wasteful).toEqual([
    "oversized-allocation broadcast_block",
    "uncoalesced columns_block",
    "uncoalesced scattered_block",
  ]);
});

describe.each(["access_kinds", "access_killed"] as const)("%s", (name) => {
  const isKilled = name === "access_killed";
  const lastDoubt = isKilled ? "cut-short" : null;

  test("every kind of block and work is followed", async () => {
    const run = await recorded(name);
    expect(recordingOf(name).status).toBe(isKilled ? 137 : 0);
    const used = (touchedShare: number, useCount: number, doubt: string | null = null) => ({
      touchedShare,
      useCount,
      doubt,
    });
    expect(await run.byFunction("access-block")).toMatchObject({
      first_tenant: used(1, 1),
      second_tenant: used(0, 0),
      copied_block: used(1, 1),
      cleared_block: used(0.75, 2),
      pitched_block: used(0.75, 2),
      volume_block: used(0.5, 1),
      graph_input: used(1, 6),
      graph_copy: used(1, 3),
      graph_block: { ...used(0.75, 6), count: 3 },
      mapped_block: used(1, 1),
      ordered_block: used(1, 1),
      thread_block: { ...used(1, 15), count: 3 },
      managed_block: { ...used(0.125, 1, "host"), space: "managed" },
      pinned_block: { useCount: 2, doubt: "host", space: "pinned" },
      awaited_block: used(1, 1, lastDoubt),
      exported_block: used(0, 0, "shared"),
      last_block: used(0.25, 1, lastDoubt),
    });
    expect((await run.warnings()).map(({ code }) => code)).toEqual(isKilled ? ["access-cut-short"] : []);
    expect(await run.activity()).toMatchObject({
      transfers: {
        h2d: { count: 3, bytes: 16 * MiB },
        d2d: { count: 3, bytes: 24 * MiB },
        managedH2d: { count: null },
      },
      kernels: { count: 28 },
      memsets: { count: 6 },
    });
    const [refusals] = await run.selection.database.rows("SELECT sum(count) AS count FROM failures");
    expect(refusals).toEqual({ count: 1 });
  });

  test("only what is known is judged", async () => {
    const findings = await (await recorded(name)).findings();
    const of = (rule: string) => findings.filter((finding) => finding.rule === rule);
    expect(pairs(of("unused-allocation"))).toEqual(["unused-allocation second_tenant"]);
    const oversized = of("oversized-allocation").map((each) => each.function);
    expect(oversized.sort()).toEqual([
      "cleared_block",
      "graph_block",
      ...(isKilled ? [] : ["last_block"]),
      "volume_block",
    ]);
  });
});

test.runIf(isRecorded("access_launches"))(
  "rarer launches are measured, and a kernel's fault stays the program's",
  async () => {
    const run = await recorded("access_launches");
    expect(recordingOf("access_launches").status).toBe(3);
    const blocks = await run.byFunction("access-block");
    for (const name of ["cooperative", "child", "branch", "loop", "queued", "reset", "beside", "batch"]) {
      expect(blocks[`${name}_block`], name).toMatchObject({ touchedShare: 1, doubt: null });
    }
    expect((await run.byFunction("access")).loop_block.writtenBytes).toBe(12 * MiB);
    expect(blocks).toMatchObject({
      array_source: { touchedShare: 1, useCount: 1 },
      array_target: { touchedShare: 0.5, useCount: 1 },
      captured_source: { doubt: "unmeasured" },
      large_block: { touchedShare: 0.125, useCount: 32, doubt: null },
    });
    expect(pairs(await run.findings()).filter((pair) => pair.startsWith("unused"))).toEqual([]);
    expect(blocks.queued_block.useCount).toBe(8);
    expect(blocks.faulty_block.doubt).toBe("unmeasured");
    expect(await run.warnings()).toMatchObject([
      { code: "access-unfinished", message: expect.stringContaining("faulty") },
      { code: "access-unknown-copy" },
    ]);
  },
);
