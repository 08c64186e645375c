import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { CaptureFile } from "../../src/capture/capture-file.ts";
import { compile, findPython, needs, output, ROOT, scratch } from "../support/index.ts";
import { program, recorded } from "./support.ts";

const WORKLOADS = join(ROOT, "bench/workloads");
/** libgcc takes microseconds for each stack. With UNWIND_LIMIT=-1, the workloads run to their ends. */
const LIMIT = process.env.UNWIND_LIMIT ?? "500000";
let oracle: string;

beforeAll(() => {
  oracle = program("libgcc_oracle.c", ["-shared", "-fPIC", "-shared-libgcc"], join(scratch(), "liboracle.so"));
});

/** The number of allocations from each stack, which is named by a hash of all its frames' offsets. */
function countsIn(profile: string) {
  const captures = readdirSync(join(profile, "captures")).map((name) =>
    CaptureFile.read(join(profile, "captures", name)),
  );
  const capture = captures.findLast((one) => one.first("Tally"))!;
  const ours = new Set([...capture.all("Module")].filter((module) => module.isCollector).map(({ ref }) => ref));
  const frames = new Map([...capture.all("NativeFrame")].map((frame) => [frame.ref, frame]));
  const hashes = new Map([[0, 0n]]);
  for (const { ref, parent, frame } of capture.all("Node")) {
    const { module = 0, offset = -1 } = frames.get(frame) ?? {};
    const outer = hashes.get(parent)!;
    hashes.set(ref, ours.has(module) ? outer : BigInt.asUintN(64, (outer + BigInt(offset + 1)) * 0x9e3779b97f4a7c15n));
  }
  const heap = [...capture.all("Gauge")].find(({ space }) => space === "heap")!.ref;
  const sites = new Map([...capture.all("Site")].map((site) => [site.ref, site]));
  const counts = new Map<string, number>();
  for (const { site, allocated } of capture.all("Tally")) {
    const { gauge, native } = sites.get(site)!;
    const hash = String(hashes.get(native));
    if (gauge === heap) counts.set(hash, (counts.get(hash) ?? 0) + allocated[0]!);
  }
  return counts;
}

function expectAgreement(command: string[], cwd = scratch()) {
  const ORACLE_OUTPUT = join(cwd, "counts");
  // The oracle is for the program alone, and comes after the collector.
  const script = `LD_PRELOAD="$LD_PRELOAD:${oracle}" exec "$@"`;
  const env = { ORACLE_OUTPUT, ORACLE_LIMIT: LIMIT, PYTHONMALLOC: "malloc" };
  const ours = countsIn(recorded(["sh", "-c", script, "sh", ...command], { cwd, env }).profile);
  const lines = readFileSync(ORACLE_OUTPUT, "utf8").trim().split("\n");
  const theirs = lines.map((line) => line.split(" ") as [string, string]);
  expect(theirs.reduce((sum, [, count]) => sum + Number(count), 0)).toBeGreaterThan(100_000);
  const differing = theirs.filter(([hash, count]) => ours.get(hash) !== Number(count));
  expect(differing.slice(0, 10).map(([hash, count]) => `${count} by libgcc, ${ours.get(hash)} by us`)).toEqual([]);
  expect(ours.size).toBe(theirs.length);
}

test("every stack of cc1plus is libgcc's", () => {
  const cwd = scratch();
  output(["g++", "-std=c++17", "-E", join(WORKLOADS, "templates.cpp"), "-o", "input.ii"], { cwd });
  const cc1plus = output(["g++", "-print-prog-name=cc1plus"]).trim();
  expectAgreement([cc1plus, "-quiet", "-fpreprocessed", "-std=c++17", "input.ii"], cwd);
});

const python = findPython("3.11");
test.runIf(python)("every stack of Python is libgcc's", () => {
  expectAgreement([python!, "-S", join(WORKLOADS, "json_round_trip.py")]);
});

test.runIf(needs("sqlite3"))("every stack of sqlite3 is libgcc's", () => {
  expectAgreement(["sqlite3", ":memory:", `.read '${join(WORKLOADS, "group_by.sql")}'`]);
});

test.runIf(needs("perl"))("every stack of perl is libgcc's", () => {
  expectAgreement(["perl", join(WORKLOADS, "hashes.pl")]);
});

test.runIf(needs("gfortran"))("every stack of Fortran code is libgcc's", () => {
  expectAgreement([compile("bench/workloads/temporaries.f90")]);
});

test.each(["-O0", "-O2"])("every stack through alloca and realigned frames is libgcc's, at %s", (level) => {
  expectAgreement([program("frames.c", [level])]);
});
