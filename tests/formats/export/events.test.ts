import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scenario } from "../../analysis/scenario.ts";
import { gpuProfile } from "../../collectors/cuda/fixtures.ts";
import { needs, output, scratch, tidemark, tidemarkJson } from "../../support/index.ts";
import { ask, database, exported, imported, memory, NSYS, onGpu, saved, span } from "../files.ts";

const AWKWARD = ['=1+1, "quoted"', "two\nlines'); --", "@é😀"];

/** A copy and a kernel in a range, for each of those names. */
function awkwardProfile(): Promise<string> {
  const events = AWKWARD.flatMap((name, index) => [
    span("user_annotation", name, 100 * index, 50),
    span("cuda_runtime", "cudaMemcpy", 100 * index + 1, 9, { correlation: index + 1 }),
    onGpu("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 100 * index + 2, 4, { correlation: index + 1, bytes: 8000 }),
    onGpu("kernel", name, 100 * index + 20, 5, {}),
  ]);
  return imported(saved(JSON.stringify(events)));
}

describe.runIf(needs("python3"))("csv", () => {
  const READER =
    "import csv, json, sys; print(json.dumps(list(csv.DictReader(open(sys.argv[1], newline='', encoding='utf8'), strict=True))))";
  const rowsOf = (profile: string, ...flags: string[]): Record<string, string>[] =>
    JSON.parse(output(["python3", "-c", READER, exported(profile, "csv", ...flags)]));

  test("lists each transfer with its bandwidth, efficiency and line", async () => {
    const profile = await gpuProfile("transfers");
    const uploads = rowsOf(profile).filter(({ operation }) => operation === "h2d");
    const sum = (column: string) => uploads.reduce((total, row) => total + Number(row[column]), 0);
    const { h2d } = tidemarkJson(["report", profile]).transfers;
    expect({ count: uploads.length, bytes: sum("bytes"), timeNs: sum("durationNs") }).toEqual(h2d);
    const largest = uploads.reduce((most, row) => (Number(row.bytes) > Number(most.bytes) ? row : most));
    const rate = (Number(largest.bytes) * 1e9) / Number(largest.durationNs);
    expect(Number(largest.bytesPerSecond)).toBe(Math.round(rate));
    expect(Number(largest.efficiency)).toBeCloseTo(rate / Number(largest.limitBytesPerSecond), 3);
    expect(largest.file).toMatch(/transfers\.cu$/);
  });

  test("holds any table of top, whole", async () => {
    const blocks = Array.from({ length: 30 }, (_, index) => ({
      stack: `f${index} a.c:2 < main a.c:1`,
      size: index + 1,
    }));
    const profile = await scenario([{ blocks }, { blocks: [{ stack: "other b.c:1", size: 7 }] }]);
    const rows = rowsOf(profile, "--by", "stack", "--process", "100");
    expect(rows).toHaveLength(30);
    expect(rows[0]).toMatchObject({ function: "f29", bytes: "30", stack: "f29 (a.c:2) < main (a.c:1)" });
    const gpu = await gpuProfile("timeline");
    const kernels = tidemarkJson<{ timeNs: number }[]>(["top", gpu, "--by", "kernel"]);
    expect(rowsOf(gpu, "--by", "kernel").map(({ timeNs }) => Number(timeNs))).toEqual(
      kernels.map(({ timeNs }) => timeNs),
    );
  });

  test("keeps names as text", async () => {
    const rows = rowsOf(await awkwardProfile());
    expect(rows.map(({ range }) => range)).toEqual([`'${AWKWARD[0]}`, AWKWARD[1], `'${AWKWARD[2]}`]);
    expect(rows[0]).toMatchObject({ operation: "d2h", bytesPerSecond: "2000000000", efficiency: "" });
  });
});

describe("chrome", () => {
  // biome-ignore lint/suspicious/noExplicitAny: the tests assert on the shape
  const eventsOf = (profile: string): any[] =>
    JSON.parse(readFileSync(exported(profile, "chrome"), "utf8")).traceEvents;

  test("has each kernel on its stream, and counters that reach the peaks", async () => {
    const profile = await gpuProfile("timeline");
    const { kernels, spaces } = tidemarkJson(["report", profile]);
    const events = eventsOf(profile);
    const slices = events.filter(({ cat }) => cat === "gpu-kernel");
    expect(slices).toHaveLength(kernels.count);
    expect(slices.reduce((sum, { dur }) => sum + Math.round(dur * 1000), 0)).toBe(kernels.timeNs);
    for (const slice of slices) {
      expect(events.find(({ ph, tid }) => ph === "M" && tid === slice.tid).args.name).toMatch(/^GPU 0 stream \d+/);
    }
    const levels = events.filter(({ ph, name }) => ph === "C" && name === "device on GPU 0");
    expect(Math.max(...levels.map(({ args }) => args.bytes))).toBe(spaces.device.peakBytes);
  });

  test("starts at 0 with what was live before the trace", async () => {
    const trace = [memory(0, 0x1000, -512, 2048), memory(900, 0x2000, 1024, 3072), span("cpu_op", "op", 0, 2000)];
    const events = eventsOf(await imported(saved(JSON.stringify(trace))));
    const levels = events.filter(({ name }) => name === "pool on GPU 1").map(({ ts, args }) => [ts, args.bytes]);
    expect(levels.slice(0, 3)).toEqual([
      [0, 2560],
      [0.001, 2048],
      [899.999, 3072],
    ]);
  });

  test("keeps apart processes that share a pid, and names as they are", async () => {
    const on = (host: string, size: number) => ({ host, pid: 5, blocks: [{ stack: "f a.c:1", size }] });
    const events = eventsOf(await scenario([on("a", 10), on("b", 20)]));
    const levels = events.filter(({ ph, args }) => ph === "C" && args.bytes > 0);
    expect(new Set(levels.map(({ pid, args }) => `${pid} ${args.bytes}`)).size).toBe(2);
    expect(new Set(levels.map(({ pid }) => pid)).size).toBe(2);
    const kernels = eventsOf(await awkwardProfile()).filter(({ cat }) => cat === "gpu-kernel");
    expect(kernels.map(({ name }) => name)).toEqual(AWKWARD);
  });
});

describe.runIf(needs("sqlite3"))("nsys-sqlite", () => {
  const select = (file: string, sql: string) => JSON.parse(output(["sqlite3", "-json", file, sql]));
  const TOTALS = [
    `SELECT kind, name, source_kind, sum(count), sum(bytes), sum(time_ns) FROM gpu_totals
     WHERE kind IN ('kernel', 'copy', 'memset', 'call') OR name IN ('h2d', 'd2h', 'cpu-fault', 'gpu-fault') GROUP BY ALL ORDER BY ALL`,
    `SELECT space, device, sum(count), sum(bytes), sum(freed_bytes), sum(at_peak_bytes) FROM sites
     WHERE space IN ('device', 'pinned', 'managed') AND count > 0 GROUP BY ALL ORDER BY ALL`,
    "SELECT kind, domain, range, count(*) FROM nvtx_ranges GROUP BY ALL ORDER BY ALL",
    "SELECT name, count(*) FROM gpu_kernels JOIN gpu_kernel_names USING (kernel_id) GROUP BY ALL ORDER BY ALL",
    "SELECT kind = 'managed', name, bytes FROM gpu_variables ORDER BY ALL",
  ];

  const names = ["timeline", "allocations", "copies", "graphs", "ranges", "forks"] as const;
  test.each(names)("keeps the totals of %s when it is imported again", async (name) => {
    const profile = await gpuProfile(name);
    const totals = await ask(profile, ...TOTALS);
    expect(totals[0]).not.toEqual([]);
    expect(await ask(await imported(exported(profile, "nsys-sqlite")), ...TOTALS)).toEqual(totals);
  });

  test("answers the usual SQL as the file that it came from does", async () => {
    const original = database(NSYS);
    const file = exported(await imported(original), "nsys-sqlite");
    const queries = [
      `SELECT s.value, k.end - k.start AS ns, k.globalPid / 0x1000000 % 0x1000000 AS pid, r.globalTid % 0x1000000 AS tid
       FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds s ON s.id = demangledName JOIN CUPTI_ACTIVITY_KIND_RUNTIME r
       ON r.correlationId = k.correlationId AND r.globalTid >> 24 = k.globalPid >> 24 AND eventClass = 0 ORDER BY pid`,
      "SELECT start, bytes, copyKind, srcKind, dstKind, migrationCause, virtualAddress FROM CUPTI_ACTIVITY_KIND_MEMCPY",
      "SELECT start, address, bytes, memKind, memoryOperationType, name FROM CUDA_GPU_MEMORY_USAGE_EVENTS",
      `SELECT start, end, eventType, coalesce(text, value) AS name FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId
       WHERE eventType <> 75 ORDER BY start`,
    ];
    for (const sql of queries) expect(select(file, sql)).toEqual(select(original, sql));
    expect(select(file, "PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
  });

  test("keeps names as they are", async () => {
    const file = exported(await awkwardProfile(), "nsys-sqlite");
    const sql = "SELECT value FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName ORDER BY start";
    expect(select(file, sql)).toEqual(AWKWARD.map((value) => ({ value })));
  });

  test("says when the rolling window has dropped events", async () => {
    const words = ["export", await gpuProfile("window"), "--format", "nsys-sqlite", "-o", join(scratch(), "out")];
    expect(tidemark(words).stderr).toMatch(/lacks the [\d,]+ events/);
  });
});
