import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { summary, top } from "../analysis/ask.ts";
import { execute, findPython, output, record, scratch } from "../support/index.ts";
import { lineOf, program, SYSTEM_PYTHON, WITH_PACKAGE } from "./python.ts";

const env = WITH_PACKAGE;
const at = (mark: string) => ({ file: program("block.py"), line: lineOf("block.py", mark) });
const peakOf = async (profile: string): Promise<number> => (await top(profile, { space: "heap" }))[0]!.atPeakBytes;

describe("tidemark.record", () => {
  test("records only its block, with phases and threads, and answers without pandas", async () => {
    const cwd = scratch();
    const answers = JSON.parse(output([SYSTEM_PYTHON, program("block.py"), "ask"], { cwd, env }));
    expect(answers).toMatchObject({
      path: join(cwd, "job.tidemark"),
      warnings: [],
      lines: [
        { ...at("load"), function: "load", atPeakBytes: 40_000_001, leakedBytes: 0 },
        { ...at("lose"), atPeakBytes: 5_000_000 },
        { ...at("thread"), atPeakBytes: 3_000_001 },
      ],
      option: expect.stringMatching(/^ProfileError: .*'nowhere' is invalid/),
      frames: expect.stringMatching(/^ModuleNotFoundError: .*pip install pandas/),
    });
    const phases = answers.phases.map(({ range, maxSize }: { range: string; maxSize: number }) => [range, maxSize]);
    expect(phases).toEqual([
      ["load", 40_000_001],
      [null, 100_000],
      ["set-up", 3_000_001],
    ]);
    expect(answers.findings).toContainEqual(expect.objectContaining({ rule: "leak", ...at("lose") }));
    expect(answers.report).toMatch(new RegExp(`\n +38.1 MiB .* load .*block.py:${at("load").line}\n`));
    expect((await summary(answers.path)).resident!.peakBytes).toBeGreaterThan(40e6);
  });

  test.each(["3.9", "3.14"])("finds the lines under Python %s", async (version) => {
    const python = findPython(version);
    if (!python) return;
    const { path } = JSON.parse(output([python, program("block.py")], { cwd: scratch(), env }));
    expect((await top(path, { space: "heap" }))[0]).toMatchObject({ ...at("load"), atPeakBytes: 40_000_001 });
  });

  test("leaves out a resident peak from before the block, which the program still sees", async () => {
    const cwd = scratch();
    expect(Number(output([SYSTEM_PYTHON, program("earlier_peak.py")], { cwd, env }))).toBeGreaterThan(200e6);
    for (const [name, bytes] of Object.entries({ below: 20e6, above: 250e6 })) {
      const { peakBytes } = (await summary(join(cwd, `${name}.tidemark`))).resident!;
      expect(peakBytes).toBeGreaterThan(bytes);
      expect(peakBytes).toBeLessThan(bytes + 30e6);
    }
  });

  test("charges a test no coarse sample from before it, when CPython reuses that object", () => {
    const python = findPython("3.13");
    if (!python) return;
    const peakBytes = Number(output([python, program("reused.py")], { cwd: scratch(), env }));
    expect(peakBytes).toBeGreaterThan(20 * 133);
    expect(peakBytes).toBeLessThan(12_000);
  });

  test("is a phase of the profile of `tidemark run`", async () => {
    const cwd = scratch();
    const { profile, stdout } = record([SYSTEM_PYTHON, program("block.py")], { cwd, env });
    expect(JSON.parse(stdout)).toEqual({
      path: profile,
      warnings: [expect.stringContaining("the phase 'job.tidemark'")],
    });
    expect(existsSync(join(cwd, "job.tidemark"))).toBe(false);
    const phases = await top(profile, { space: "heap", by: "range" });
    expect(phases).toContainEqual(expect.objectContaining({ range: "load", maxSize: 40_000_001 }));
    expect(phases).toContainEqual(expect.objectContaining({ range: null, maxSize: 50_000_001 }));
  });

  test("refuses bad use or survives it, and leaves the program whole", async () => {
    const refusal = (text: string) => expect.stringMatching(new RegExp(`^RecordingError: .*${text}`));
    const expected = {
      other_python: refusal("CPython only, and this is pypy"),
      nested: refusal("tidemark.record is recording this process already"),
      existing: refusal("already holds a profile; choose another, or replace it with force=True"),
      forced: "recorded",
      users_folder: refusal("is not a profile, so it is left alone"),
      bad_option: refusal("numa can be traced only from a program's start"),
      children_ignored: refusal('"lots" is not a size'),
      pickled: "pickled.tidemark",
      never_entered: refusal("nothing was recorded yet"),
      interrupted: "KeyboardInterrupt: ",
      forked: [7],
      racing_threads: ["recorded", "refused", "refused", "refused"],
      stopped_twice: "recorded",
      supervisor_killed: "recorded",
      descriptors: 0,
      descriptors_closed: "mine",
      interrupted_anywhere: "recorded",
    };
    const cwd = scratch();
    expect(JSON.parse(output([SYSTEM_PYTHON, program("misuse.py"), ...Object.keys(expected)], { cwd, env }))).toEqual(
      expected,
    );
    expect(readFileSync(join(cwd, "mine/data"), "utf8")).toBe("mine");
    expect(existsSync(join(cwd, "inner.tidemark"))).toBe(false);
    const codesOf = async (name: string) => (await summary(join(cwd, name))).warnings.map(({ code }) => code);
    expect(await codesOf("parent.tidemark")).toContain("record-children");
    expect(await codesOf("outer.tidemark")).not.toContain("record-children");
    const peaks = { outer: 2_000_001, interrupted: 3_000_001, parent: 5_000_001, child: 100_001, alone: 6_000_001 };
    for (const [name, bytes] of Object.entries(peaks))
      expect(await peakOf(join(cwd, `${name}.tidemark`)), name).toBe(bytes);
  });

  test("keeps the profile of a program that is killed in the block", async () => {
    const script = `import os, tidemark
with tidemark.record("killed.tidemark"):
    data = bytearray(8_000_000)
    os.kill(os.getpid(), 9)`;
    const cwd = scratch();
    expect(execute([SYSTEM_PYTHON, "-c", script], { cwd, env }).signal).toBe("SIGKILL");
    expect(await peakOf(join(cwd, "killed.tidemark"))).toBe(8_000_001);
  });
});
