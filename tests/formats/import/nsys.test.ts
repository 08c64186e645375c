import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { needs, output, tidemarkJson } from "../../support/index.ts";
import { ask, database, globalId, imported, MiB, NSYS, saved, WARNINGS } from "../files.ts";

describe.runIf(needs("sqlite3"))("an Nsight Systems export", () => {
  test("gives totals, spaces and devices", async () => {
    const profile = await imported(database(NSYS));
    expect(tidemarkJson(["report", profile])).toMatchObject({
      processes: [
        { pid: 500, command: "./app" },
        { pid: 501, command: "./other" },
      ],
      devices: [
        { index: 0, name: "Second" },
        { index: 1, name: "First" },
      ],
      spaces: {
        device: { count: 2, peakBytes: 1000, leakedBytes: 300 },
        pinned: { bytes: 40 },
        managed: { bytes: 4 * MiB },
      },
      kernels: { count: 2, timeNs: 950 },
      transfers: {
        h2d: { count: 1, bytes: 5e9, timeNs: 400 },
        managedH2d: { count: 1, bytes: 4096 },
        managedD2h: { count: 1, bytes: 8192 },
      },
    });
    const top = tidemarkJson(["top", profile, "--space", "device", "--by", "stack"]);
    expect(top[0]).toMatchObject({ bytes: 700, stack: [{ function: "upload" }, { function: "main" }] });
    expect(JSON.parse(readFileSync(join(profile, "manifest.json"), "utf8")).startedAt).toBe("2023-11-14T22:13:20.123Z");
  });

  test("joins work to its own process's calls, ranges, chains and blocks", async () => {
    const callers = "JOIN stacks USING (stack_id) JOIN frames USING (frame_id)";
    const [kernels, calls, copies, syncs, managed, ranges, rest, warnings] = await ask(
      await imported(database(NSYS)),
      `SELECT grid_x, name, range, function FROM gpu_kernels JOIN gpu_kernel_names USING (kernel_id) ${callers} ORDER BY 1`,
      "SELECT name, count(*) FROM gpu_calls GROUP BY 1 ORDER BY 1",
      `SELECT source_kind, target_kind, is_async, function FROM gpu_copies ${callers}`,
      "SELECT kind, stream, event, start_ns FROM gpu_syncs",
      `SELECT e.kind, count, cause, a.bytes FROM gpu_managed_events e JOIN gpu_allocations a USING (allocation_id)
       ORDER BY e.start_ns`,
      "SELECT kind, domain, name, end_ns FROM nvtx_ranges ORDER BY start_ns",
      `SELECT v.name, t.name, s.kind, priority FROM gpu_variables v JOIN threads t USING (process_id)
       JOIN gpu_streams s USING (process_id)`,
      WARNINGS,
    );
    expect(kernels).toEqual([
      [8, "scale(float*)", "for ever", "[in for ever]"],
      [64, "scale(float*)", "solver:solve > aten::mul", "main"],
    ]);
    expect(calls!.flat()).toEqual([
      "cudaLaunchKernel",
      2,
      "cudaMalloc",
      1,
      "cudaMemcpy",
      1,
      "cudaStreamSynchronize",
      1,
    ]);
    expect(copies).toEqual([["pageable", "device", false, "upload"]]);
    expect(syncs).toEqual([["stream", 7, null, 1200]]);
    expect(managed).toEqual([
      ["gpu-fault", 5, "write", 4 * MiB],
      ["h2d", 1, "coherence", 4 * MiB],
      ["d2h", 1, "coherence", 4 * MiB],
    ]);
    expect(ranges).toEqual([
      ["push", "solver", "solve", 2200],
      ["push", null, "for ever", null],
      ["push", null, "aten::mul, op_id = 31", 1150],
      ["mark", null, "done", 1160],
    ]);
    expect(rest).toEqual([["table", "worker", "default", -5]]);
    expect(warnings!.flat()).toEqual(["import-gpu-only", "import-no-addresses", "import-no-lines"]);
  });

  test("needs only one table of events, of any length, and says what is missing", async () => {
    const profile = await imported(
      database(`
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET AS SELECT value AS start, value + 1 AS end, 3 AS bytes,
          ${globalId(9)} AS globalPid FROM generate_series(1, 8192);
        INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (5, 0, 3, ${globalId(9)});
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 1 AS start;
        CREATE TABLE DIAGNOSTIC_EVENT AS SELECT 2 AS severity, 'Not all CUDA events might have been collected.' AS text`),
    );
    const answers = await ask(
      profile,
      "SELECT sum(count), sum(bytes) FROM gpu_totals",
      "SELECT all_kernels FROM gpu_recordings",
      WARNINGS,
    );
    expect(answers.flat(2)).toEqual([
      ...[8192, 3 * 8192, false],
      ...["import-diagnostics", "import-graphs-whole", "import-no-allocations", "import-no-stacks", "import-skipped"],
    ]);
  });

  test("may have times since 1970, and MPI's ranks, but may not be nvprof's", async () => {
    const sql = `
      CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 1700000000123000007 - 5000000 * value AS start,
        1700000000123000010 - 5000000 * value AS end, ${globalId(9)} AS globalPid FROM generate_series(0, 1);
      CREATE TABLE MPI_RANKS AS SELECT ${globalId(9, 9)} AS globalTid, 6 AS rank`;
    const profile = await imported(database(sql));
    expect(
      await ask(profile, "SELECT start_ns, end_ns FROM gpu_kernels ORDER BY 1", "SELECT rank FROM processes"),
    ).toEqual([
      [
        [7, 10],
        [5_000_007, 5_000_010],
      ],
      [[6]],
    ]);
    expect(JSON.parse(readFileSync(join(profile, "manifest.json"), "utf8")).startedAt).toBe("2023-11-14T22:13:20.118Z");
    await expect(imported(database(`${sql}; CREATE TABLE StringTable (value)`))).rejects.toThrow(/nvprof/);
  });

  test("may be several times larger than the engine's memory, and says so where that is too little", async () => {
    const rows = 400_000;
    const ids = `value AS correlationId, ${globalId(9, 9)} AS globalTid, ${globalId(9)} AS globalPid`;
    const file = database(`
      CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS
        SELECT 10 * value AS start, 10 * value + 2 AS end, 'cudaLaunchKernel' AS nameId, ${ids} FROM generate_series(1, ${rows});
      CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS
        SELECT 10 * value + 5 AS start, 10 * value + 8 AS end, ${ids} FROM generate_series(1, ${rows}, 2);
      CREATE TABLE NVTX_EVENTS AS
        SELECT 1000 * value AS start, 1000 * value + 500 AS end, 'the first half' AS text, ${ids}
        FROM generate_series(0, ${rows / 100 - 1})`);
    const [totals] = await ask(
      await imported(file, 64 * MiB),
      "SELECT kind, range, sum(count), sum(time_ns) FROM gpu_totals WHERE kind = 'kernel' GROUP BY ALL ORDER BY ALL",
    );
    expect(totals).toEqual([
      ["kernel", "the first half", rows / 4, (3 * rows) / 4],
      ["kernel", null, rows / 4, (3 * rows) / 4],
    ]);
    await expect(imported(file, 2 * MiB)).rejects.toThrow(/needs more memory than an import may take/);
  });

  test.each(["PRAGMA page_size = 512", "PRAGMA page_size = 65536", "PRAGMA auto_vacuum = FULL"])(
    "has the rows that sqlite3 sees, of any length, after %s",
    async (pragmas) => {
      const file = database(
        `CREATE TABLE NVTX_EVENTS (twice AS (2 * end), start INTEGER PRIMARY KEY, binaryData, text, end, globalTid);
       INSERT INTO NVTX_EVENTS SELECT value * value * value * value, zeroblob(value % 7 * 100),
         value || printf('%.*c', iif(value = 9, 70000, value), 'x') || 'é', (1 << (value % 53)) + (1 << 40), ${globalId(9, 9)}
         FROM generate_series(0, 600);
       DELETE FROM NVTX_EVENTS WHERE start % 5 = 2;
       ALTER TABLE NVTX_EVENTS ADD COLUMN eventType;
       UPDATE NVTX_EVENTS SET eventType = 60 WHERE start % 3 = 0`,
        pragmas,
      );
      const expected = output(["sqlite3", "-json", file, "SELECT start, end, text, eventType FROM NVTX_EVENTS"]);
      const [ranges] = await ask(
        await imported(file),
        "SELECT start_ns, end_ns, name, if(kind = 'start', 60, NULL) FROM nvtx_ranges ORDER BY 1",
      );
      expect(ranges).toEqual(JSON.parse(expected).map(Object.values));
    },
  );

  test("may be gzipped, or last written with a log, and its folder is left alone", async () => {
    const file = database(NSYS);
    const gzipped = saved(gzipSync(readFileSync(file)));
    output(["sqlite3", file, "PRAGMA journal_mode = WAL"]);
    const before = readFileSync(file);
    chmodSync(dirname(file), 0o555);
    try {
      for (const each of [gzipped, file]) {
        expect(await ask(await imported(each), "SELECT count(*) FROM gpu_kernels")).toEqual([[[2]]]);
      }
    } finally {
      chmodSync(dirname(file), 0o755);
    }
    expect(readdirSync(dirname(file))).toEqual(["report"]);
    expect(readFileSync(file).equals(before)).toBe(true);
  });
});
