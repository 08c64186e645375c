/** When a kill counts as out-of-memory. kills-in-cgroups.test.ts has a real kernel do the killing. */
import { expect, test } from "vitest";
import type { Rows } from "../profile/stored.ts";
import { compileText, execute, output, record, scratch, TIDEMARK } from "../support/index.ts";
import { summary } from "./ask.ts";
import { MiB, SECOND, scenario } from "./scenario.ts";

const blocks = [
  { stack: "load /u/a.c:3", size: MiB, count: 100 },
  { stack: "small /u/a.c:5", size: MiB },
  { stack: "gone /u/a.c:6", size: 999 * MiB, to: 0.2 },
];
const KILLED = { ending: "signal", signal: 9, exit_code: null, collector_bytes: 3 * MiB, blocks };
const LAST = 0.9 * SECOND;
const RUN = { host: "node1", pid: 100, end_ns: SECOND, memory_bytes: 9000 * MiB, cgroup_limit_bytes: 1000 * MiB };

const reading = (heldMiB: number, riseMiB = 0) => ({
  start_ns: LAST - SECOND / 100,
  end_ns: LAST,
  held_bytes: heldMiB * MiB,
  rise_bytes: riseMiB * MiB,
});
const killsAt = (seconds: number) => ({ start_ns: seconds * SECOND, end_ns: (seconds + 0.1) * SECOND, oom_kills: 1 });

function profileOf(withSupervisor: boolean, run: object, memory_pressure: Rows["memory_pressure"], sample = {}) {
  return scenario([withSupervisor ? { ...KILLED, ending: "unknown", signal: null } : KILLED], {
    runs: [{ ...RUN, signal: withSupervisor ? null : 9, oom_kills: 0, oom_scope: "cgroup", ...run }],
    resident: [{ host: "node1", pid: 100, time_ns: LAST }],
    system: [{ host: "node1", time_ns: LAST, available_bytes: 5000 * MiB, cgroup_bytes: 1000 * MiB, ...sample }],
    warnings: withSupervisor ? [{ code: "supervisor-killed" }] : [],
    memory_pressure,
  });
}

const ONE = { oom_kills: 1 };
const ONE_ON_MACHINE = { oom_kills: 1, oom_scope: "system" };

test.each([
  ["out-of-memory", "the cgroup counted it", false, ONE, [killsAt(0.9)], {}],
  ["out-of-memory", "the machine counted it", false, ONE_ON_MACHINE, [killsAt(0.9)], {}],
  ["killed", "the count is of an earlier kill", false, ONE_ON_MACHINE, [killsAt(0.3)], {}],
  ["killed", "the kernel counted none, however full the cgroup", false, {}, [reading(990)], {}],
  ["out-of-memory", "all died at the limit", true, {}, [reading(990)], {}],
  ["out-of-memory", "all died on the way to the limit", true, {}, [reading(800, 100)], {}],
  ["killed", "all died below the limit", true, {}, [reading(800)], {}],
  ["killed", "all died with page cache at the limit", true, {}, [reading(120)], {}],
  [
    "out-of-memory",
    "all died on a full machine",
    true,
    { cgroup_limit_bytes: null },
    [],
    { available_bytes: 50 * MiB },
  ],
  ["out-of-memory", "version 1 has the cgroup's count", false, ONE, [], {}],
  ["killed", "version 1 has only the machine's count", false, ONE_ON_MACHINE, [], {}],
  ["out-of-memory", "version 1 has the tree at the limit", true, {}, [], { tree_bytes: 980 * MiB }],
])("the rule is %s if %s", async (rule, _, withSupervisor, run, pressure, sample) => {
  const { findings, kill } = await summary(await profileOf(withSupervisor, run, pressure, sample));
  expect(findings).toMatchObject([{ rule, function: "load" }]);
  expect(findings[0]!.evidence).toMatch(/101 MiB live, 99% .* Tidemark itself held 3.00 MiB/);
  expect(kill).toMatchObject({ pid: 100, outOfMemory: rule === "out-of-memory" });
});

test("a small process that is killed for no known reason gets no finding", async () => {
  const { findings, kill } = await summary(await scenario([{ ...KILLED, blocks: [blocks[1]!] }]));
  expect([findings, kill?.outOfMemory]).toEqual([[], false]);
});

test("a refused malloc says what Tidemark held, also where no supervisor ran", async () => {
  const source = `#include <stdlib.h>
    void* volatile kept;
    int main(void) { for (int i = 0; i < 1 << 20; i++) kept = malloc(8); return !(kept = malloc(1L << 47)); }`;
  const program = compileText("refused.c", source);
  const unsupervised = `${scratch()}/env.tidemark`;
  execute(["sh", "-c", `${output([TIDEMARK, "env", "-o", unsupervised])} exec ${program}`]);
  for (const profile of [unsupervised, record([program]).profile]) {
    const [{ evidence }] = (await summary(profile)).findings;
    // The table of live blocks takes 16 bytes for each.
    expect(Number(/Tidemark itself held ([\d.]+) MiB/.exec(evidence)![1])).toBeGreaterThan(16);
  }
});
