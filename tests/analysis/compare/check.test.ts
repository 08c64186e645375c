import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parseBudget, readBudgets } from "../../../src/analysis/compare/budgets.ts";
import { gpuProfile } from "../../collectors/cuda/fixtures.ts";
import { emptyProfile } from "../../profile/stored.ts";
import { needs, output, scratch, tidemark } from "../../support/index.ts";
import { scenario } from "../scenario.ts";
import { MiB, PEAK_AFTER, PEAK_BEFORE, recordVersions } from "./versions.ts";

let before: string;
let after: string;
beforeAll(() => {
  ({ before, after } = recordVersions());
});

function check(...words: string[]) {
  const { status, stdout } = tidemark(["check", ...words, "--json"]);
  return { status, ...JSON.parse(stdout) };
}

function saved(contents: string | Buffer) {
  const path = join(scratch(), "budgets");
  writeFileSync(path, contents);
  return path;
}

test("a budget passes to the byte, and names the lines when it does not", () => {
  expect(check(after, "--max", `heap.peakBytes=${PEAK_AFTER}`)).toMatchObject({ status: 0, passed: true });
  const over = check(after, "--max", `heap.peakBytes=${PEAK_AFTER - 1}`, "--budget", saved("heap.count = 1k"));
  expect(over).toMatchObject({ status: 1, results: [{ passed: true }, { passed: false, value: PEAK_AFTER }] });
  expect(over.results[1].responsible[0]).toMatchObject({ function: "solve", amount: 12 * MiB });
});

test("growth is measured from the baseline, and charged to the lines that grew", () => {
  const growth = PEAK_AFTER - PEAK_BEFORE;
  const budgets = [`heap.peakBytes=+${growth}`, `heap.peakBytes=+${growth - 1}`, "heap.count=+67%", "heap.count=66%"];
  const { results } = check(after, "--baseline", before, ...budgets.flatMap((budget) => ["--max", budget]));
  expect(results.map(({ passed }) => passed)).toEqual([true, false, true, false]);
  expect(results[1].responsible.map(({ amount }) => amount)).toEqual([4 * MiB, 3_000_000, 70_000]);
});

test("a baseline alone allows the usual growth", () => {
  expect(check(before, "--baseline", after).status).toBe(0);
  const { status, stdout } = tidemark(["check", after, "--baseline", before]);
  expect(status).toBe(1);
  expect(stdout).toMatch(/^OVER {2}heap\.leakedBytes .*\n +\+2\.86 MiB +remember .*service\.c:\d+$/m);
});

test("what was not recorded cannot pass", async () => {
  const stopped = await scenario([{ blocks: [{ stack: "main a.c:1", size: 1 }] }], {
    warnings: [{ code: "recording-stopped", message: "the disk was full" }],
  });
  const imported = await scenario([{ blocks: [] }], { warnings: [{ code: "import-no-allocations", message: "none" }] });
  for (const [profile, budget, cause] of [
    [imported, "mmap.peakBytes=1G", "has no mmap.peakBytes"],
    [emptyProfile(), "heap.peakBytes=1G", "no process was recorded"],
    [stopped, "heap.peakBytes=1G", "the disk was full"],
    [await gpuProfile("graphs_memory_only"), "kernels.timeNs=1s", "has no kernels.timeNs"],
  ]) {
    expect(tidemark(["check", profile!, "--max", budget!])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(cause!),
    });
  }
  expect(tidemark(["check", after]).stderr).toContain("nothing to check");
  expect(tidemark(["check", after, "--max", "heap.count=+1%"]).stderr).toContain("--baseline");
});

test.runIf(needs("python3"))("another XML reader takes the JUnit file, whatever the names hold", async () => {
  const profile = await scenario([{ blocks: [{ stack: 'a<&">]]>\u0001 a.c:1', size: 100 }] }]);
  const path = join(scratch(), "new/results.xml");
  expect(tidemark(["check", profile, "--max", "heap.bytes=99", "--max", "heap.count=1", "--junit", path]).status).toBe(
    1,
  );
  const read = `import json, sys, xml.etree.ElementTree as E
suite = E.parse(sys.argv[1]).find("testsuite")
print(json.dumps([suite.get("failures"), [[case.get("name"), case.findtext("failure")] for case in suite.iter("testcase")]]))`;
  expect(JSON.parse(output(["python3", "-c", read, path]))).toEqual([
    "1",
    [
      ["heap.bytes <= 99", expect.stringMatching(/over 99 B by 1 B\n100 B {2}a.*\]\]\\x01 {2}a\.c:1$/)],
      ["heap.count <= 1", null],
    ],
  ]);
});

test.each([
  ["heap.peakBytes=2GiB", 2 ** 31],
  ["heap.peakBytes = 2 GB", 2e9],
  ["spaces.HEAP.peakbytes: '1.5g'", 1.5 * 2 ** 30],
  ["heap.bytes<=1,000,000", 1e6],
  ["heap.count=1.5M", 1.5e6],
  ["heap.count=10_000", 1e4],
  ["heap.count=1e6", 1e6],
  ["kernels.timeNs=1.5 ms", 1.5e6],
  ["transfers.h2d.bytes=+ 2.5 %", 0.025],
])("%s is read", (text, amount) => {
  expect(parseBudget(text).amount).toBe(amount);
});

test.each([
  "heap.bytes=1,5G",
  "heap.bytes=1,500 GB",
  "heap.count=2GiB",
  "kernels.timeNs=5",
  "heap.count=-1",
  "heap.count=",
])("%s is refused", (text) => {
  expect(() => parseBudget(text)).toThrow(/cannot be limited to/);
});

test("a budget file is read however it was saved, and a mistake is named with its line", () => {
  const text = "# Limits\r\nheap.peakBytes = 2GiB  # the node has 3\r\n\r\nheap.count = +5%\r\n";
  for (const contents of [text, `\uFEFF${text}`, Buffer.from(`\uFEFF${text}`, "utf16le")]) {
    expect(readBudgets(saved(contents)).map(({ amount }) => amount)).toEqual([2 ** 31, 0.05]);
  }
  expect(() => readBudgets(saved(`${text}heap.peak = 1G`))).toThrow(
    /:5: no figure is named "heap.peak".*heap.peakBytes/,
  );
  expect(() => readBudgets(saved("# nothing"))).toThrow(/holds no budget/);
});
