import stringWidth from "string-width";
import { beforeAll, expect, test } from "vitest";
import { VIEWS } from "../../src/analysis/top-question.ts";
import { formatBytes, formatDuration, formatShare } from "../../src/analysis/units.ts";
import { renderReport } from "../../src/report/report.ts";
import { terminalOf } from "../../src/report/terminal.ts";
import { ask, top } from "../analysis/ask.ts";
import { MiB, type Program, SECOND, scenario } from "../analysis/scenario.ts";
import { emptyProfile, type Rows } from "../profile/stored.ts";
import { scratch, tidemark, tidemarkJson } from "../support/index.ts";

const NASTY = "\x1b[2J\x07\x9b\r\n\u202e";
const HARMFUL = /[^\P{Cc}\n]|\u202e/u;
const blocks = [
  {
    stack: `evil${NASTY} /u/${"数据/".repeat(3)}${"long".repeat(30)}.c:3`,
    size: MiB,
    count: 64,
    phase: NASTY,
  },
  { stack: "spike /u/a.c:7", size: 192 * MiB, from: 0.5, to: 0.51 },
];
let folder: string;

beforeAll(async () => {
  folder = await scenario([{ command: `./app ${NASTY}`, blocks: [{ ...blocks[0]!, lost: true }, blocks[1]!] }], {
    scans: [{ process_id: 1, scan: 1, cause: "exit", outcome: "complete", time_ns: SECOND }],
    warnings: [{ code: "unseen-library", message: `lib${NASTY}.so was not seen.` }],
    threads: [{ process_id: 1, thread: 1, name: NASTY }],
  });
});

function render(profile: string, stream = {}, env = {}) {
  const options = { length: "normal", blame: "user", shellPath: "p" } as const;
  return ask(profile, {}, (selection) => renderReport(terminalOf(stream, env), selection, options));
}

const reportOf = async (process: Partial<Program>, more: Rows = {}) =>
  (await render(await scenario([{ blocks, ...process }], more))).replace(/\s+/g, " ");

test("the report has the allocator, totals, a chart, top lines, findings and warnings, on one screen", async () => {
  const text = await render(folder, { columns: 80 });
  expect(text).toMatch(/^exited with 0 after 1.00 s · glibc malloc$/m);
  expect(text).toMatch(/^heap +256 MiB +500 ms +65 +256 MiB +64.0 MiB +64.0 MiB$/m);
  expect(text).toMatch(/256 MiB ┤ {30,35}█{1,3}\n/);
  expect(text).toMatch(/held at the peak\n +192 MiB +75% +███████▌ +spike +\/u\/a.c:7\n/);
  expect(text).toMatch(
    /most allocations\n +64 +98%.*\n(.*\n)+heap: lost\n +64.0 MiB[\s\S]*Findings\n {2}leak[\s\S]*warning: lib/,
  );
  expect(text.split("\n").length).toBeLessThan(45);
  expect(text.split("\n").filter((line) => stringWidth(line) > 80)).toEqual([]);
});

test("colour needs a terminal, and obeys NO_COLOR", async () => {
  expect(await render(folder, { isTTY: true })).toContain("\x1b[1m");
  expect(await render(folder, { isTTY: true }, { NO_COLOR: "1" })).not.toContain("\x1b");
  expect(tidemark(["report", folder], { env: { CI: "true" } }).stdout).not.toContain("\x1b");
});

test.each([
  ["report", "--verbose"],
  ["report", "--json"],
  ["top", "--by=stack"],
  ["top", "--by=range"],
  ["query", "SELECT function FROM frames"],
])("%s %s prints no control character of the program's", (command, option) => {
  const { stdout, stderr, status } = tidemark([command, folder, option]);
  expect(status).toBe(0);
  expect(stdout).toMatch(/\\x1b|\\u001b/);
  expect(stdout + stderr).not.toMatch(HARMFUL);
});

test("after a kill, the report says why, and speaks of no leak", async () => {
  const text = await reportOf(
    { ending: "unknown" },
    {
      runs: [
        {
          host: "node1",
          pid: 100,
          end_ns: SECOND,
          signal: 9,
          cgroup_limit_bytes: 300 * MiB,
          oom_kills: 1,
          oom_scope: "cgroup",
        },
      ],
      system: [{ host: "node1", tree_bytes: 290 * MiB, dev_shm_bytes: 10 * MiB }],
    },
  );
  expect(text).toContain("killed by SIGKILL");
  expect(text).toMatch(
    /Out of memory.*1 out-of-memory kill.*limit is 300 MiB.*tree held up to 290 MiB.*shm held up to 10.0 MiB/,
  );
  expect(text).toContain("heap: live at death");
  expect(text).not.toMatch(/\bleak(ed)?\b/);
});

test("the whole job is never smaller than one of its processes", async () => {
  const text = await reportOf(
    {},
    {
      runs: [{ host: "node1", pid: 100, end_ns: SECOND }],
      system: [{ host: "node1", tree_bytes: 200 * MiB, process_count: 2 }],
      resident: [{ host: "node1", pid: 100, time_ns: SECOND / 2, resident_bytes: 250 * MiB }],
    },
  );
  expect(text).toContain("Whole job: 250 MiB resident");
});

test("a running program and a sampled one say so", async () => {
  expect(await reportOf({ ending: "running" })).toMatch(/still running.*heap: live now/);
  expect(await reportOf({ sample_bytes: MiB })).toMatch(
    /sampled every 1.00 MiB.*heap ~256 MiB.*~192 MiB.*not judged: a scan needs every block/,
  );
});

test("the report tells a sum from one process's peak, and installed code from code without findings", async () => {
  const compiler = (name: string, size: number): Program => ({
    command: `/usr/bin/cc1 ${name}`,
    blocks: [
      { stack: "lex @/usr/bin/cc1", size, to: 0.5 },
      { stack: "init @/usr/bin/cc1", size: 9 },
    ],
  });
  const text = await render(await scenario([compiler("small.c", MiB), compiler("large.c", 9 * MiB)]));
  expect(text).toMatch(
    /held at the peak {2}in pid 101: cc1 large.c\n[\s\S]*most allocations {2}all processes together/,
  );
  expect(text).toContain("all processes of a host together, highest at 300 ms");
  expect(text).not.toContain("heap: live at exit");
  expect(text).toContain("To judge it: --user-code cc1");
  expect(await reportOf({ blocks: [blocks[1]!] })).toContain("No findings. ");
});

test("a share that is loose already has no ~", async () => {
  const stacks = [
    { stack: "large /u/a.c:1", size: 500 * MiB },
    { stack: "small /u/a.c:2", size: MiB },
  ];
  const { stdout } = tidemark(["top", await scenario([{ sample_bytes: 4096, blocks: stacks }])]);
  expect(stdout).toMatch(/~500 MiB +>99%.*\n.*~1.00 MiB +<1%/);
});

test("top leaves out what is empty at a moment, and folds a deep library so that the user's frames show", async () => {
  const python = (name: string) =>
    `${name} /usr/lib/python3.11/deep.py:1 < eval @/usr/bin/python3 < call @/usr/bin/python3`;
  const library = Array.from({ length: 20 }, (_, index) => python(`step${index}`)).join(" < ");
  const stack = `${library} < load /u/a.py:4 < <module> /u/a.py:9`;
  const profile = await scenario([{ blocks: [{ stack, size: 8 }, blocks[1]!] }]);
  const { stdout } = tidemark(["top", profile, "--by=stack", "--at=end"]);
  expect(stdout).toMatch(/step0 .*\n +… 2 frames +python3\n[\s\S]*load +\/u\/a.py:4\n +<module> +\/u\/a.py:9\n$/);
  expect(stdout).not.toContain("spike");
});

test("report --json has the contract's keys, and names unchanged", () => {
  const report = tidemarkJson(["report", folder]);
  expect(report).toMatchObject({
    processes: [{ pid: 100, host: "node1", rank: null, command: `./app ${NASTY}`, exit: 0 }],
    spaces: { heap: { count: 65, bytes: 256 * MiB, peakBytes: 256 * MiB, leakedBytes: 64 * MiB, failedCount: 0 } },
    ...{ devices: [], kernels: { count: 0, timeNs: 0 }, memsets: { count: 0, bytes: 0 }, numa: { remoteShare: null } },
    findings: [
      { rule: "leak", space: "heap", function: `evil${NASTY}`, line: 3, savingBytes: 64 * MiB, savingNs: null },
    ],
    warnings: [{ code: "unseen-library" }],
  });
  expect(Object.keys(report.transfers)).toEqual(["h2d", "d2h", "d2d", "p2p", "managedH2d", "managedD2h"]);
});

test("a profile without processes says that it is empty", async () => {
  const empty = emptyProfile();
  expect(await render(empty)).toMatch(/^warning: no process was recorded/);
  for (const by of VIEWS) expect(await top(empty, { by })).toEqual([]);
});

test("query has the tables and views, and gives numbers as numbers", () => {
  const sql = `-- The spike
    SELECT function, live_bytes, depth, 1.5 AS half, 2::HUGEINT << 60 AS huge
    FROM line_history JOIN sites USING (process_id, site) JOIN stack_frames USING (stack_id, function, line)
    WHERE line = 7 ORDER BY time_ns LIMIT 1`;
  expect(tidemarkJson(["query", folder, sql])).toEqual([
    { function: "spike", live_bytes: 192 * MiB, depth: 0, half: 1.5, huge: "2305843009213693952" },
  ]);
});

test.each([
  [["top", "--sort", "colour"], "choose from count, bytes"],
  [["top", "--at", "soon"], '"soon" is not a time'],
  [["top", "--by", "size", "--at", "1s"], "covers the whole run"],
  [["top", "--limit", "-1"], "whole number"],
  [["report", "--suppressions", "absent.supp"], "cannot read the suppressions"],
  [["query", "SELECT colour FROM sites"], '"colour" not found'],
  [["query", " ; "], "the query is empty"],
  [["query", "LOAD absent_extension"], "extensions cannot be installed or loaded"],
  [["query", "SET autoinstall_known_extensions = true"], "locked"],
])("%j is refused in one line", ([command, ...words], message) => {
  const { status, stdout, stderr } = tidemark([command!, folder, ...words], { cwd: scratch() });
  expect({ status, stdout, lines: stderr.split("\n").length }).toEqual({ status: 2, stdout: "", lines: 2 });
  expect(stderr).toContain(message);
});

test("figures round across the edges of their units", () => {
  expect([1023, 1024, 10235, MiB - 1, -3 * MiB].map(formatBytes)).toEqual([
    "1023 B",
    "1.00 KiB",
    "10.0 KiB",
    "1.00 MiB",
    "-3.00 MiB",
  ]);
  expect([999, 999.9e3, 150e9].map(formatDuration)).toEqual(["999 ns", "1.00 ms", "2.50 min"]);
  expect([0, 1e-9, 0.999, 1].map(formatShare)).toEqual(["0%", "<1%", ">99%", "100%"]);
});
