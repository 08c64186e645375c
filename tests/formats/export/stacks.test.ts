import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { beforeAll, describe, expect, test } from "vitest";
import { offeredMetrics } from "../../../src/analysis/metrics.ts";
import { scenario } from "../../analysis/scenario.ts";
import { gpuProfile } from "../../collectors/cuda/fixtures.ts";
import { store } from "../../profile/stored.ts";
import { compile, compileText, needs, output, ROOT, record, tidemarkJson } from "../../support/index.ts";
import { exported } from "../files.ts";

/** At the peak `keep` holds 3,000,000 bytes, beneath three levels of `descend`, and `spike` 5,000,000. */
const PROGRAM = `#include <stdlib.h>
#include <unistd.h>
void *volatile block;
void keep(void) { block = malloc(1000000); }
void spike(void) { block = malloc(5000000); usleep(50000); free(block); }
void descend(int depth) { keep(); if (depth > 1) descend(depth - 1); }
int main(void) { descend(3); usleep(50000); spike(); usleep(50000); for (int i = 0; i < 7; i++) free(block = malloc(100)); }
`;
const AWKWARD = '=say("a, b";\n{lambda()#1})';

let profile: string;
let awkward: string;
beforeAll(async () => {
  profile = record([compileText("app.c", PROGRAM, ["-O0"])]).profile;
  const frames = [{ frame_id: 77, kind: "native", function: AWKWARD, file: "(1) a\n.c", line: 3 }];
  const sites = [{ process_id: 1, site: 9, space: "heap", stack_id: 77, count: 1, bytes: 500, at_peak_bytes: 500 }];
  const base = await scenario([{ command: "./app\n# x", blocks: [{ stack: "main a.c:1", size: 100 }] }]);
  awkward = await store({ frames, sites, stacks: [{ stack_id: 77, frame_id: 77 }] }, base);
});

const text = (path: string) => readFileSync(path, "utf8");
const number = (digits: string | undefined) => Number(digits!.replaceAll(",", ""));

describe("folded", () => {
  const folded = (folder: string, ...flags: string[]) =>
    text(exported(folder, "folded", ...flags))
      .trimEnd()
      .split("\n")
      .map((line) => line.replace(/^.*;main\b/, "main"))
      .sort();

  test("has a line for each stack of functions or lines, in any metric and at any moment", () => {
    const kept = ["descend;descend;descend;keep", "descend;descend;keep", "descend;keep"].map(
      (s) => `main;${s} 1000000`,
    );
    expect(folded(profile)).toEqual([...kept, "main;spike 5000000"]);
    expect(folded(profile, "--at", "end")).toEqual(kept);
    expect(folded(profile, "--metric", "count", "--by", "line", "--skip-frames", "descend")).toEqual([
      "main (app.c:7) 7",
      "main (app.c:7);keep (app.c:4) 3",
      "main (app.c:7);spike (app.c:5) 1",
    ]);
  });

  test("takes every sum that the viewer offers, and adds up to what top gives", () => {
    const { profile: resized } = record([compile(join(ROOT, "examples/regrow.c"))]);
    const rows: Record<string, number>[] = tidemarkJson(["top", resized, "--limit", "0"]);
    const totals = offeredMetrics(false, "sums").map((metric) => {
      const counts = folded(resized, "--metric", metric).map((line) => Number(line.split(" ").at(-1)));
      const total = counts.reduce((sum, count) => sum + count, 0);
      expect(total, metric).toBe(rows.reduce((sum, row) => sum + row[metric]!, 0));
      return [metric, total];
    });
    expect(Object.fromEntries(totals).reallocCount).toBeGreaterThan(0);
  });

  test("shows a very deep recursion once, and keeps every total", () => {
    const source = `#include <stdlib.h>
      void *volatile block;
      void bottom(void) { block = malloc(7); }
      void descend(int depth) { block = malloc(10); if (depth > 1) descend(depth - 1); else bottom(); }
      int main(void) { descend(3000); }`;
    const lines = folded(record([compileText("deep.c", source, ["-O0"])]).profile);
    expect(Math.max(...lines.map((line) => line.split(";").length))).toBeLessThan(1010);
    const total = (end: RegExp) => lines.reduce((sum, line) => sum + Number(end.exec(line)?.[1] ?? 0), 0);
    expect([total(/;descend (\d+)$/), total(/;descend;bottom (\d+)$/)]).toEqual([30_000, 7]);
  });

  test("keeps a name in one frame", () => {
    expect(folded(awkward)).toEqual(['=say("a, b":\\x0a{lambda()#1}) 500', "main 100"]);
  });

  test("sums to the peak of a GPU's space", async () => {
    const gpu = await gpuProfile("allocations");
    const total = folded(gpu, "--space", "device").reduce((sum, line) => sum + number(line.split(" ").at(-1)), 0);
    expect(total).toBe(tidemarkJson(["report", gpu]).spaces.device.peakBytes);
  });
});

describe.runIf(needs("go", "golang-go"))("pprof", () => {
  const pprof = (file: string, ...flags: string[]) => output(["go", "tool", "pprof", "-unit=B", ...flags, file]);

  test("is read by go tool pprof, with every metric and line", () => {
    const file = exported(profile, "pprof");
    const peak = pprof(file, "-top", "-lines");
    expect(peak).toMatch(/Type: peak_space/);
    expect(peak).toMatch(/^ *5000000B .* spike \S*app\.c:5$/m);
    expect(peak).toMatch(/ 0% .* 8000000B +100% +main /);
    expect(pprof(file, "-top", "-inuse_space")).toMatch(/of 3000000B total/);
    expect(pprof(file, "-top", "-alloc_objects")).toMatch(/of 11B? total/);
  });

  test("holds many stacks, and awkward names", async () => {
    const ids = Array.from({ length: 5000 }, (_, index) => 1000 + index);
    const rows = {
      frames: ids.map((frame_id) => ({ frame_id, kind: "native", function: `f${frame_id}` })),
      stacks: ids.map((id) => ({ stack_id: id, frame_id: id })),
      sites: ids.map((id) => ({ process_id: 1, space: "heap", site: id, stack_id: id, at_peak_bytes: 2 })),
    };
    const many = await store(rows, await scenario([{ blocks: [{ stack: "main a.c:1", size: 1 }] }]));
    expect(pprof(exported(many, "pprof"), "-top")).toMatch(/of 10001B total/);
    expect(pprof(exported(awkward, "pprof"), "-raw")).toContain(AWKWARD);
  });
});

test("speedscope fits its schema, with a profile for each metric", () => {
  const schema = JSON.parse(text(join(ROOT, "node_modules/speedscope/dist/release/file-format-schema.json")));
  const validate = new Ajv({ strict: false }).compile(schema);
  const [file, other] = [profile, awkward].map((each) => JSON.parse(text(exported(each, "speedscope"))));
  for (const each of [file, other]) expect(validate(each) || validate.errors).toBe(true);
  expect(validate({ ...file, profiles: [{ type: "sampled" }] })).toBe(false);
  expect(file.profiles.map(({ endValue }: { endValue: number }) => endValue)).toEqual([8e6, 8000700, 11, 3e6, 3]);
  const [{ samples, weights }] = file.profiles;
  const names = samples[weights.indexOf(5e6)].map((frame: number) => file.shared.frames[frame].name);
  expect(names.slice(-2)).toEqual(["main", "spike"]);
  expect(other.shared.frames).toContainEqual(expect.objectContaining({ name: AWKWARD }));
});

describe.runIf(needs("callgrind_annotate", "valgrind"))("Valgrind's formats", () => {
  const annotate = (file: string, ...flags: string[]) =>
    output(["sh", "-c", 'callgrind_annotate --show=atPeakBytes --threshold=100 "$@" 2>&1', "sh", ...flags, file]);
  const cost = (listing: string, ending: string) =>
    number(
      listing
        .split("\n")
        .find((line) => line.includes(ending))
        ?.trim()
        .split(" ")[0],
    );

  test("callgrind_annotate finds own costs, lines, and inclusive costs that count recursion once", () => {
    const file = exported(profile, "callgrind");
    const own = annotate(file);
    expect([cost(own, "PROGRAM TOTALS"), cost(own, ":keep "), cost(own, "void spike(")]).toEqual([8e6, 3e6, 5e6]);
    const inclusive = annotate(file, "--inclusive=yes", "--auto=no");
    expect([":main ", ":descend ", ":descend'3 "].map((name) => cost(inclusive, name))).toEqual([8e6, 3e6, 1e6]);
    const odd = annotate(exported(awkward, "callgrind"), "--auto=no");
    expect(cost(odd, AWKWARD.replace("\n", "\\x0a"))).toBe(500);
    expect(odd).not.toMatch(/WARNING|malformed/);
  });

  test("ms_print finds the peak's tree, and the course around it", () => {
    const listing = output(["ms_print", exported(profile, "massif")]);
    const totals = [...listing.matchAll(/^ +(\d+) +[\d,]+ +([\d,]+) +[\d,]+ +0 +0$/gm)].map((row) => number(row[2]));
    expect(totals[Number(/(\d+) \(peak\)/.exec(listing)![1])]).toBe(8e6);
    expect([totals[0], Math.max(...totals), totals.at(-1)]).toEqual([0, 8e6, 3e6]);
    expect(listing).toMatch(/->62\.50% \(5,000,000B\) 0x\w+: spike \(app\.c:5\)\n.*\(5,000,000B\) 0x\w+: main/);
    expect(output(["ms_print", exported(awkward, "massif")])).toContain('=say("a, b";\\x0a{lambda()＃1}) (');
  });
});
