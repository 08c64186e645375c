import { describe, expect, test } from "vitest";
import { MiB, pairs, recorded } from "../../collectors/access/support.ts";
import { gpuTables, recordingOf } from "../../collectors/cuda/fixtures.ts";
import { store } from "../../profile/stored.ts";
import { tidemark, tidemarkJson } from "../../support/index.ts";

test("runs that start inside a sector, a small table, tiles and sums are not uncoalesced", async () => {
  const run = await recorded("access_sound");
  expect(await run.byFunction("access")).toMatchObject({
    shifted_block: { efficiency: 0.5, pattern: "contiguous", excessBytes: 16 * MiB },
    image_block: { pattern: "stencil", readBytes: 4 * 4093 ** 2 },
    table_block: { efficiency: 0.125, pattern: "scattered", workingSetBytes: 4096 },
    flipped_block: { efficiency: 1, writtenBytes: 64 * MiB },
    sums_block: { efficiency: 0.125, excessBytes: 0 },
  });
  expect(await run.findings()).toEqual([]);
});

test("the searches inside Thrust's sort are not blamed on the user's vector", async () => {
  const run = await recorded("access_sorting");
  expect(
    (await run.rows("access")).some(({ pattern, excessBytes }) => pattern === "scattered" && excessBytes > MiB),
  ).toBe(true);
  expect(await run.findings()).toEqual([]);
  expect(tidemark(["top", run.folder, "--by", "access-kernel"], { env: { COLUMNS: "160" } }).stdout).toContain(
    " cub::DeviceScanKernel",
  );
});

test("a kernel that the GPU launches counts for its parent", async () => {
  const run = await recorded("access_children");
  expect((await run.byFunction("access")).childs_block).toMatchObject({ kernel: "parent", writtenBytes: 8 * MiB });
  expect(pairs(await run.findings())).toEqual(["unused-allocation unused_block"]);
});

describe("a block is needed", () => {
  test("by a copy to a variable, a graph's memset, a second mapping, and a kernel that outlasts the peak", async () => {
    const run = await recorded("access_subtle");
    expect(await run.byFunction("access-block")).toMatchObject({
      symbol_source: { touchedShare: 1 },
      node_block: { touchedShare: 1 },
      aliased_block: { doubt: "shared" },
      awaited_block: { touchedShare: 1, doubt: null },
    });
    expect(await run.findings()).toMatchObject([{ rule: "late-free", function: "late_block", savingBytes: 8 * MiB }]);
  });

  test("while a kernel runs, although it is used again later", async () => {
    const tables = await gpuTables("access_subtle");
    const [awaited, late] = tables.access_blocks.filter(({ bytes }) => bytes === 8 * MiB).reverse();
    const [work_id, start_ns] = [1, awaited!.end_ns! - 1];
    tables.access_work.push({ ...tables.access_work.at(-1)!, work_id, start_ns, end_ns: start_ns });
    const use = { ...tables.access_uses.at(-1)!, work_id };
    for (const block of [awaited!, late!]) {
      tables.access_uses.push({ ...use, block_id: block.block_id });
      block.last_use_ns = start_ns;
    }
    const { findings } = tidemarkJson(["report", await store(tables)]);
    expect(pairs(findings)).toEqual(["idle-allocation late_block()"]);
  });

  test("perhaps, if the program ran out of memory before its use", async () => {
    const run = await recorded("access_refused");
    expect(recordingOf("access_refused").status).toBe(1);
    expect((await run.byFunction("access-block")).symbol_source).toMatchObject({ touchedShare: 0, doubt: "cut-short" });
    expect(pairs(await run.findings())).toEqual(["out-of-memory refused_block"]);
    expect(await run.warnings()).toMatchObject([{ code: "access-cut-short" }]);
  });
});
