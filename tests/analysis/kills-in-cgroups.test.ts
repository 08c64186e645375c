/** Kills by a real kernel, in cgroups of version 2, under QEMU. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { supervisor } from "../../src/launch/collectors/artefacts.ts";
import { ensureBuilt } from "../../src/launch/collectors/build.ts";
import { FORMAT_VERSION } from "../../src/profile/schema.ts";
import { findKernel, runInGuest } from "../collectors/numa/guest.ts";
import { provided } from "../collectors/numa/support.ts";
import { compile, needs, ROOT, tidemark } from "../support/index.ts";
import { summary } from "./ask.ts";

const kernel = findKernel();
const canRun =
  needs("qemu-system-x86_64", "qemu-system-x86") &&
  needs("busybox", "busybox-static") &&
  provided(kernel !== undefined, "a kernel in .cache/kernel/boot, which .ci/run unpacks");

const CASES = [
  { how: "overflow", groupKill: 0, rule: "out-of-memory", evidence: /counted 1 out-of-memory kill .* as it died/ },
  { how: "overflow", groupKill: 1, rule: "out-of-memory", evidence: /the job held .* of its cgroup's 64|as it died/ },
  { how: "child,kill-all", groupKill: 0, rule: "out-of-memory", evidence: /as it died/ },
  { how: "hold,kill-all", groupKill: 1, rule: "killed", evidence: /seen no shortage.* held 2\d\.\d MiB of/ },
];

test.runIf(canRun)("only the kernel's kills are out-of-memory", { timeout: 300_000 }, async () => {
  const hog = compile("tests/analysis/hog.c", ["-fno-builtin"]);
  const words = [...(await ensureBuilt([supervisor()], () => {})), "--format-version", `${FORMAT_VERSION}`, "--", hog];
  const runs = CASES.map(({ how, groupKill }, index) => [
    `case${index}`,
    { flags: [], command: ["sh", join(ROOT, "tests/analysis/in-cgroup.sh"), `${groupKill}`, ...words, how] },
  ]);
  const profiles = Object.values(runInGuest(kernel!, Object.fromEntries(runs)));
  const findings = [];
  for (const profile of profiles) {
    tidemark(["finish", profile, "--ended"]);
    findings.push((await summary(profile)).findings[0]);
  }
  expect(findings).toMatchObject(
    CASES.map(({ rule, evidence }) => ({ rule, function: "fill", evidence: expect.stringMatching(evidence) })),
  );
});
