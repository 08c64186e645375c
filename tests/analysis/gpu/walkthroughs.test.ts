// The walk-throughs need a GPU, so what they show is held against recordings of their examples.
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import type { Finding } from "../../../src/analysis/findings/finding.ts";
import { plainName } from "../../../src/analysis/function-name.ts";
import { gpuProfile, isRecorded } from "../../collectors/cuda/fixtures.ts";
import { recorded } from "../../collectors/pools/recorded.ts";
import { ROOT, tidemark } from "../../support/index.ts";
import { summary } from "../ask.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const plain = (text: string) => text.replace(/\s+/g, " ");

/** The page has the finding's place and advice, and the example still has `code` on that line. */
function expectShown(page: string, folder: string, finding: Finding, code: string) {
  const path = `${folder}/${basename(finding.file!)}`;
  const text = plain(read(`docs/${page}.md`));
  expect(text).toContain(`${finding.rule} ${plainName(finding.function!)} ${path}:${finding.line}`);
  expect(text).toContain(plain(finding.advice));
  expect(read(path).split("\n")[finding.line! - 1]).toContain(code);
}

test.runIf(isRecorded("pool_example"))("the walk-through of GPU memory is current", async () => {
  const { profile } = await recorded("pool_example");
  const { findings } = await summary(profile);
  expect(findings).toMatchObject([
    { rule: "out-of-memory", evidence: expect.stringContaining("Live data filled the pool") },
    { rule: "growth", evidence: expect.stringContaining("126 MiB more with each") },
  ]);
  expectShown("walkthrough-gpu-memory", "examples", findings[0]!, "loss.backward()");
  expectShown("walkthrough-gpu-memory", "examples", findings[1]!, "self.head(hidden)");
  // The lines that made the pool grow are not those that hold it, and an untraced heap explains nothing.
  const { stdout } = tidemark(["report", profile]);
  expect(stdout).toMatch(/^pool: held at the peak\n.*out_of_memory\.py:24/m);
  expect(stdout).not.toMatch(/device: held|0 B requested/);
});

test("the walk-through of transfers is current", async () => {
  const { findings } = await summary(await gpuProfile("faults"));
  for (const name of ["small_copies", "pageable_async"]) {
    const finding = findings.find((each) => plainName(each.function!) === name)!;
    expectShown("walkthrough-transfers", "examples/cuda", finding, "cudaMemcpy");
  }
});
