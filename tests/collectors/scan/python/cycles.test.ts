import { describe, expect, test } from "vitest";
import { record } from "../../../support/index.ts";
import { recorded, summary } from "../../heap/support.ts";
import { megabytesHeld, pythonCommand, VERSIONS } from "./support.ts";

const cyclesIn = async (profile: string) =>
  (await summary(profile)).findings.filter(({ rule }) => rule === "reference-cycle");

describe.each(VERSIONS)("Python %s", (version) => {
  const python = pythonCommand(version)!;

  test.runIf(python)("blames memory that waits in cycles on its allocation, unseen by the program", async () => {
    const { profile, stdout } = recorded(python("cycles.py", "waits"));
    expect(stdout).toMatch(/^\[\] \[\] <built-in method flush of _io.TextIOWrapper/);
    const findings = await cyclesIn(profile);
    expect(findings).toMatchObject([{ function: "make_buffer", line: 10, space: "heap" }]);
    expect(findings[0]!.evidence).toContain("cycles of `Job.on_done → method.__self__`");
    expect(findings[0]!.savingBytes! / 199e6).toBeCloseTo(1, 1);
  });

  test.runIf(python)("is silent about cycles that were in use at the peak", async () => {
    expect(await cyclesIn(recorded(python("cycles.py", "in_use")).profile)).toEqual([]);
  });
});

describe("Python 3.12", () => {
  const python = pythonCommand("3.12")!;

  test.runIf(python)("counts garbage that is never collected, and shows it as a holder", async () => {
    const { profile } = recorded(python("cycles.py", "never_collected"), { flags: ["--scan"] });
    expect((await cyclesIn(profile))[0]!.savingBytes! / 199e6).toBeCloseTo(1, 1);
    expect(await megabytesHeld(profile)).toEqual({ "<garbage: Job.on_done → method.__self__>.data": 200 });
  });

  test.runIf(python)("counts garbage at a failed request", async () => {
    const { profile, stderr } = record(python("cycles.py", "fails"));
    expect(stderr).toContain("MemoryError");
    expect(await cyclesIn(profile)).toMatchObject([{ function: "make_buffer" }]);
  });

  test.runIf(python)("is silent about garbage that stays below the peak", async () => {
    expect(await cyclesIn(recorded(python("cycles.py", "below_the_peak")).profile)).toEqual([]);
  });
});
