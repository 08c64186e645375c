import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { execute, needs, output, record, scratch, tidemarkJson } from "../../support/index.ts";
import { codesOf, findingsOf, hasTwoCpus, MiB, metricOf, profileOf, program, reportOf, SIMULATED } from "./support.ts";

const EXACT = ["--trace", "numa-exact"];

function script(text: string): string {
  const path = join(scratch(), "script.sh");
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return path;
}

describe.runIf(needs("qemu-x86_64", "qemu-user"))("under QEMU", () => {
  test("a script's child has every access counted, in its threads and its own child too", () => {
    const profile = profileOf([script(`${program("counts.cpp", ["-O1"])}; true`)], EXACT);
    const { for_memset, for_memcpy, ...others } = metricOf(profile, "allocation", "accesses");
    expect(others).toMatchObject({
      for_struct: 1024,
      for_atomics: 200_001,
      first_owner: 100,
      same_address: 60,
      tiny_neighbours: 21 * 300,
      larger_neighbours: 2 ** 21 - 1,
      mapped: 5000,
      in_child: 3000,
    });
    // libc writes some vectors twice, at the ends.
    expect([for_memset! / 20_000, for_memcpy! / 10_000]).toEqual([expect.closeTo(1, 2), expect.closeTo(1, 2)]);
  });

  describe("a program with a library", () => {
    const BYTES = 64 << 12;
    const COUNT = BYTES / 8;
    let stores: string;
    let profile: string;

    beforeAll(() => {
      const library = program("sum_library.c", ["-shared", "-fPIC", "-g0"]);
      stores = program("stores.c", ["-Wl,--no-as-needed", library]);
      profile = profileOf([stores], EXACT);
    });

    test("has the library's accesses, one for every 8 bytes of a vector, and none to constants", () => {
      const byAllocation = metricOf(profile, "allocation", "accesses");
      expect(byAllocation).toMatchObject({ for_library: 2 * COUNT, for_vectors: COUNT, in_thread: 20 * COUNT });
      expect(byAllocation.cleared! / 250).toBeCloseTo(1, 0);
      const byFunction = metricOf(profile, "function", "accesses");
      expect([byFunction.library_sum, byFunction.sum_constants]).toEqual([3 * COUNT, undefined]);
      expect(metricOf(profile, "allocation", "unplacedAccesses").read_first).toBe(COUNT);
    });

    test("has each first touch with its callers, again after a page was dropped and not after it moved", () => {
      const byAllocation = metricOf(profile, "allocation", "firstTouchBytes");
      expect(byAllocation).toMatchObject({
        dropped_once: 2 * BYTES,
        moved: BYTES,
        read_first: BYTES,
        from_file: BYTES,
      });
      const rows = tidemarkJson(["top", profile, "--by", "stack", "--sort", "firstTouchBytes", "--limit", "0"]);
      const bytesUnder = (name: string): number[] =>
        rows.filter((row) => JSON.stringify(row).includes(`"${name}"`)).map((row) => row.firstTouchBytes);
      expect(["fill_for_library", "fill_after_move", "load"].map(bytesUnder)).toEqual([[BYTES], [], [BYTES]]);
    });

    test("has whole counts by allocation when its counters run out, and hot instructions still get theirs", () => {
      const many = profileOf([stores, "256"], EXACT);
      expect(metricOf(many, "allocation", "accesses")).toMatchObject({ read_many: 256 * 256, for_library: COUNT });
      const { fill, read_many } = metricOf(many, "function", "accesses");
      expect(fill).toBeGreaterThanOrEqual(COUNT - 2 * 128);
      expect(read_many).toBeLessThan(50_000);
    });

    test.runIf(needs("mpirun.mpich", "mpich"))("is counted in each rank under mpirun", () => {
      const job = profileOf(["mpirun.mpich", "-n", "2", stores, "1"], [...EXACT, "--ranks", "0-1"]);
      expect(metricOf(job, "allocation", "accesses").for_library).toBe(2 * COUNT);
    });

    test("has its own threads, without QEMU's", () => {
      expect(reportOf(profile).processes[0].peakThreads).toBe(2);
    });

    test("has its counts at the instructions that made them", () => {
      const rows = tidemarkJson(["top", profile, "--by", "instruction", "--sort", "accesses", "--limit", "1"]);
      expect(JSON.stringify(rows[0])).toMatch(/mov\w* +\S+,\(%r\w+/);
    });
  });

  test.runIf(hasTwoCpus())("a simulation gives the counts of the loop bounds, also after a kill", () => {
    const command = [program("placement.c", ["-O1"]), "killed", "4", "5"];
    const { profile, signal } = record(command, { flags: [...EXACT, ...SIMULATED] });
    const elements = (4 * MiB) / 8;
    expect(signal).toBe("SIGKILL");
    const [field] = tidemarkJson(["top", profile, "--by", "allocation"]);
    expect(field).toMatchObject({ function: "make_field", accesses: 11 * elements, remoteAccesses: 5 * elements });
    const report = reportOf(profile);
    expect(findingsOf(report)).toEqual(["serial-first-touch make_field"]);
    expect(report.numa).toMatchObject({ exact: true, emulated: true, touchesEstimated: false });
    expect(report.numa.threads.map(({ node }) => node)).toEqual([0, 1]);
    expect(codesOf(report)).toContain("numa-emulated");
  });

  test("the program sees its own arguments, environment, name, signals and stack", () => {
    const viewer = program("self_view.c");
    const launcher = script(
      `trap '' HUP; ulimit -s unlimited; exec bash -c 'exec -a "other name" ${viewer} -L "" a,b'`,
    );
    const env = { SELF_B: "1,2", SELF_A: "", SELF_C: "x=y" };
    const native = execute([launcher], { env });
    expect(native.status).toBe(7);
    expect(record([launcher], { flags: EXACT, env })).toMatchObject({ status: 7, stdout: native.stdout });
  });

  test("the program keeps its use of every signal that QEMU has", () => {
    const signals = program("signals.c");
    const linesOf = (text: string): string[] => text.split("\n").filter((line) => !line.startsWith("mask after exec"));
    const { status, stdout } = record([signals], { flags: EXACT });
    expect([status, linesOf(stdout)]).toEqual([0, linesOf(output(["qemu-x86_64", signals]))]);
  });

  test("an instruction that QEMU lacks gets a warning with the remedy", () => {
    const { profile } = record([program("self_view.c"), "avx512"], { flags: EXACT });
    expect(reportOf(profile).warnings).toContainEqual(
      expect.objectContaining({
        code: "numa-illegal-instruction",
        message: expect.stringContaining("-march=x86-64-v3"),
      }),
    );
  });
});

test.each([
  ["is missing", () => "/no/such/qemu", /was not found/],
  ["has no plugins", () => script(`echo "qemu: unknown option 'plugin'" >&2; exit 1`), /built without plugins/],
  ["is too new", () => script("echo qemu-x86_64 version 11.0.0"), /QEMU 11.0.0, which is not supported/],
])("if QEMU %s, the program runs natively, and a warning names the remedy", (_, qemu, cause) => {
  const { warnings } = reportOf(profileOf(["true"], EXACT, { TIDEMARK_QEMU: qemu() }));
  expect(warnings).toEqual([expect.objectContaining({ code: "numa-not-instrumented" })]);
  expect(warnings[0].message).toMatch(cause);
  expect(warnings[0].message).toContain("--enable-plugins");
});
