import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, findPython, needs, output, record, scratch, tidemark, tidemarkJson } from "../../support/index.ts";
import {
  codesOf,
  findingsOf,
  hasPerf,
  hasTwoCpus,
  MiB,
  metricOf,
  profileOf,
  program,
  reportOf,
  SIMULATED,
} from "./support.ts";

const PAGE = 4096;
const PINNED = { OMP_NUM_THREADS: "2", OMP_PROC_BIND: "spread", OMP_PLACES: "threads", OMP_WAIT_POLICY: "passive" };
const canRun = needs("/usr/include/Zydis/Zydis.h", "libzydis-dev") && hasTwoCpus() && hasPerf();

describe.runIf(canRun)("--trace numa", () => {
  let placement: string;
  let serial: string;
  /** Samples are shares of CPU time, and the same work can take one CPU twice as long as another. */
  let remoteTimeShare: number;
  beforeAll(() => {
    placement = program("placement.c");
    const { status, stdout, profile } = record([placement, "timed", "32", "150"], { flags: SIMULATED });
    expect(status).toBe(0);
    [serial, remoteTimeShare] = [profile, Number(stdout)];
  });

  test("every first touch goes to its function, across fork and an exec that clears the environment", () => {
    const profile = profileOf([program("touches.c")], ["--trace", "numa"]);
    const bytes = metricOf(profile, "function", "firstTouchBytes");
    const pages = { few: 10, sweep: 3001, just_after_sweep: 7, by_memset: 2000, write_after_read: 100, global: 300 };
    const later = { reused_address: 10, in_child: 500, after_exec: 200, only_read: 0, touch_again: 0 };
    const expected = { ...pages, ...later };
    expect(Object.fromEntries(Object.keys(expected).map((name) => [name, (bytes[name] ?? 0) / PAGE]))).toEqual(
      expected,
    );
    const log = tidemarkJson(["top", profile, "--by", "binding"]).filter(({ change }) => change === "affinity");
    expect(log.map(({ cpus }) => /[-,]/.test(cpus))).toEqual([false, false, true]);
    expect(reportOf(profile).warnings).toEqual([]);
  });

  test("a simulation finds the serial initialisation, and is labelled wherever it shows", () => {
    expect(tidemarkJson(["diff", serial, serial]).warnings).toMatchObject([{ code: "numa-simulated" }]);
    const report = reportOf(serial);
    expect(Math.abs(report.numa.remoteShare - remoteTimeShare)).toBeLessThan(0.15);
    expect(report.numa).toMatchObject({ simulated: true, exact: false, nodeCount: 2, touchesEstimated: false });
    expect(report.numa.threads.map(({ node, remoteShare }) => [node, Math.round(remoteShare)])).toEqual([
      [0, 0],
      [1, 1],
    ]);
    expect(findingsOf(report)).toEqual(["serial-first-touch make_field"]);
    expect(report.findings[0].evidence).toMatch(/^Simulated on 2 nodes.*serial_fill.*of the time.*samples/);
    for (const words of [
      ["report"],
      ["report", "--short"],
      ["top", "--by", "allocation"],
      ["top", "--by", "binding"],
    ]) {
      expect(tidemark([words[0]!, serial, ...words.slice(1)]).stdout).toContain("simulated");
    }
  });

  test("top gives the accesses by line, thread and instruction", () => {
    const top = (by: string) => tidemarkJson(["top", serial, "--by", by, "--sort", "remoteAccesses"])[0];
    expect(top("line")).toMatchObject({ function: "update", simulated: true, exact: false });
    expect(top("thread")).toMatchObject({ thread: 2, remoteAccesses: reportOf(serial).numa.remoteAccesses });
    expect(top("instruction")).toMatchObject({ function: "update", instruction: expect.stringMatching(/\(%r/) });
    expect(top("allocation")).toMatchObject({ function: "make_field", firstTouch: { function: "serial_fill" } });
  });

  test("a simulation follows an interleaving policy", () => {
    // The nodes' pages are counted now and then, so the peak must last.
    const { numa } = reportOf(profileOf([placement, "interleave", "8", "150"], SIMULATED));
    expect(numa.nodes.map(({ peakBytes }) => Math.round(peakBytes / MiB))).toEqual([4, 4]);
  });

  test("threads that are not pinned are found", () => {
    const report = reportOf(profileOf([placement, "unpinned", "16", "150"], SIMULATED));
    // Whether the serial fill shows too depends on where the scheduler puts the threads.
    expect(findingsOf(report).filter((each) => !each.startsWith("serial"))).toEqual(["unpinned-threads update"]);
    expect(report.numa.unpinnedBothAccesses / report.numa.accesses).toBeGreaterThan(0.95);
  });

  test.each([
    ["pinned-late", "serial-first-touch make_field"],
    ["read", "remote-access make_field"],
    ["handed-over", "remote-access make_field"],
  ])("memory that is %s gets %s", (mode, finding) => {
    expect(findingsOf(reportOf(profileOf([placement, mode, "16", "300"], SIMULATED)))).toEqual([finding]);
  });

  test("a serial fill that happened to put each half on its user's node is no finding", () => {
    expect(findingsOf(reportOf(profileOf([placement, "moved-halfway", "16", "300"], SIMULATED)))).toEqual([]);
  });

  test.runIf(needs("callgrind_annotate", "valgrind"))("the callgrind export carries the same figures", () => {
    const file = join(scratch(), "numa.callgrind");
    expect(tidemark(["export", serial, "--format", "callgrind", "-o", file]).stderr).toContain("Simulated");
    const { crossNodeAccesses, firstTouchBytes } = reportOf(serial).numa;
    const text = output(["callgrind_annotate", "--auto=no", "--show=crossNodeAccesses,firstTouchBytes", file]);
    const totals = /^(.*)PROGRAM TOTALS/m.exec(text)![1]!.replace(/,|\(.*?\)/g, "");
    expect(totals.trim().split(/ +/).map(Number)).toEqual([crossNodeAccesses, firstTouchBytes]);
  });

  test("--metric weighs exported stacks by a NUMA metric", () => {
    const weighed = (format: string, ...flags: string[]) =>
      tidemark(["export", serial, "--format", format, "--metric", "crossNodeAccesses", "-o", "-", ...flags]);
    const { crossNodeAccesses } = reportOf(serial).numa;
    expect(weighed("callgrind").stdout).toMatch(
      new RegExp(`events: crossNodeAccesses .*\nsummary: ${crossNodeAccesses} `),
    );
    const weights = weighed("folded").stdout.match(/\d+$/gm)!;
    expect(weights.reduce((sum, weight) => sum + Number(weight), 0)).toBe(crossNodeAccesses);
    expect(weighed("folded", "--at", "peak")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("whole run"),
    });
  });

  test("the example's tiles are named, and their fix has no finding", () => {
    const tiles = compile("examples/numa-tiles.c", ["-fopenmp"]);
    const report = reportOf(profileOf([tiles], SIMULATED, PINNED));
    expect(findingsOf(report)).toEqual(["remote-access make_tile"]);
    expect(Math.abs(report.numa.remoteShare - 0.5)).toBeLessThan(0.15);
    const fixed = compile("examples/numa-tiles.c", ["-fopenmp", "-DFIXED"]);
    expect(findingsOf(reportOf(profileOf([fixed], SIMULATED, PINNED)))).toEqual([]);
  });

  test("a killed program leaves all of it", () => {
    const { status, profile } = record([placement, "killed", "32", "100"], { flags: SIMULATED });
    expect(status).toBe(137);
    expect(findingsOf(reportOf(profile))).toContain("serial-first-touch make_field");
    expect(metricOf(profile, "function", "firstTouchBytes").serial_fill).toBe(32 * MiB);
  });

  test("past 256 MiB faults are sampled, the total stays close, and the capture stays small", () => {
    const profile = profileOf([placement, "parallel", "800", "2"], SIMULATED);
    const captures = readdirSync(join(profile, "captures")).map(
      (name) => statSync(join(profile, "captures", name)).size,
    );
    expect(Math.max(...captures)).toBeLessThan(MiB / 2);
    const [field] = tidemarkJson(["top", profile, "--by", "allocation", "--sort", "firstTouchBytes"]);
    expect(field.touchesEstimated).toBe(true);
    expect(Math.abs(field.firstTouchBytes / (800 * MiB) - 1)).toBeLessThan(0.01);
    expect(field.remoteShare).toBeLessThan(0.02);
  });

  test("without perf events or move_pages, a simulation finds the same", () => {
    const report = reportOf(profileOf([program("deny.c"), placement, "serial", "128", "60"], SIMULATED));
    expect(findingsOf(report)).toEqual(["serial-first-touch make_field"]);
    expect(report.numa.touchesEstimated).toBe(true);
    expect(codesOf(report)).toEqual(["numa-perf-denied"]);
  });

  test.each([[false], [true]])("signals, masks and blocking calls are as without it (perf denied: %s)", (denied) => {
    const command = [...(denied ? [program("deny.c")] : []), program("signals.c")];
    const { status, stdout, profile } = record(command, { flags: ["--trace", "numa"] });
    expect({ status, stdout }).toEqual({ status: 0, stdout: output(command) });
    // The second thread blocks every signal.
    expect(reportOf(profile).numa.threads.find(({ thread }) => thread === 2).samples).toBeGreaterThan(0);
  });

  const python = findPython("3.12");
  test.runIf(python)("Python's lines are blamed", () => {
    const script = join(scratch(), "fill.py");
    writeFileSync(
      script,
      "import threading\ndef fill(): return b'x' * (8 << 20)\nthreading.Thread(target=fill).start()",
    );
    const profile = profileOf([python!, script], ["--trace", "numa"]);
    expect(Math.round(metricOf(profile, "function", "firstTouchBytes").fill! / MiB)).toBe(8);
  });

  test("without Zydis, first touches are recorded, and doctor and a warning say what is missing", () => {
    const env = { TIDEMARK_ZYDIS: scratch() };
    const report = reportOf(profileOf([placement, "serial", "4", "1"], SIMULATED, env));
    expect(codesOf(report)).toEqual(["numa-no-decoder"]);
    expect(report.numa.remoteShare).toBeNull();
    expect(report.numa.firstTouchBytes).toBeGreaterThanOrEqual(4 * MiB);
    const doctor = tidemark(["doctor"], { env });
    expect(doctor.status).toBe(0);
    expect(doctor.stdout).toMatch(/warning +decoder .*libzydis-dev/);
  });
});

test("on one real node the report says that nothing can be remote", () => {
  const profile = profileOf(["true"], ["--trace", "numa"]);
  const isOne = reportOf(profile).numa.nodeCount === 1;
  expect(/nothing can be remote.*--simulate-nodes/s.test(tidemark(["report", profile]).stdout)).toBe(isOne);
});

test("a profile without NUMA says so", () => {
  const profile = profileOf(["true"], []);
  expect(reportOf(profile).numa).toEqual({ remoteShare: null });
  expect(tidemark(["top", profile, "--by", "allocation"]).stdout).toContain("--trace numa");
});

test.each([
  [["run", "--simulate-nodes", "two", "true"], /a number from 2/],
  [["run", "--simulate-nodes", "1024", "true"], /a CPU for each node/],
  [["run", "--trace", "numa", "--sample", "1M", "true"], /leave out --sample/],
  [["env", "--numa-flags", "icc"], /gcc, clang/],
  [["top", "x", "--by", "allocation", "--sort", "count"], /choose from accesses/],
  [["top", "x", "--sort", "remoteAccesses", "--space", "heap"], /covers all memory/],
])("%j is refused in one line", (words, message) => {
  const { status, stderr } = tidemark(words, { cwd: scratch() });
  expect({ status, lines: stderr.trim().split("\n").length }).toEqual({ status: 2, lines: 1 });
  expect(stderr).toMatch(message);
});
