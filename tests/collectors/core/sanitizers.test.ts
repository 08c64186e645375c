// The collectors' parts, linked into a program with the units in this folder.
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { cppHeader } from "../../../src/capture/cpp-header.ts";
import { sourcesIn } from "../../../src/launch/collectors/artefacts.ts";
import { compile } from "../../../src/launch/collectors/compile.ts";
import { execute, output, ROOT, scratch } from "../../support/index.ts";

const HERE = join(ROOT, "tests/collectors/core");
const CUDA_PARTS = /\/(events\/event_log|support\/settings)\.cpp$/;

const units = readdirSync(HERE)
  .filter((name) => name.endsWith(".cpp"))
  .flatMap((name) => readFileSync(join(HERE, name), "utf8").match(/(?<=^UNIT\()(?!fault)\w+/gm) ?? []);

describe.each([
  // Tables of the loader are read where they lie, aligned or not.
  ["address,undefined", ["-fno-sanitize=alignment", "-fno-sanitize-recover=all"], "faultOverrun", "buffer-overflow"],
  ["thread", [], "faultRace", "data race"],
])("under -fsanitize=%s", (sanitizers, extra, fault, complaint) => {
  const folder = scratch();

  beforeAll(async () => {
    const flags = ["-pthread", `-fsanitize=${sanitizers}`, ...extra];
    const cudaParts = sourcesIn("collectors/cuda").filter((path) => CUDA_PARTS.test(path));
    const artefact = {
      file: "units",
      sources: [...sourcesIn("tests/collectors/core"), ...sourcesIn("collectors/core"), ...cudaParts],
      compileFlags: [...flags, "-std=c++17", "-g1", "-fno-exceptions"],
      linkFlags: [...flags, "-ldl", "-Wl,--wrap=_ZN8tidemark15allocatePrivateEmNS_4LifeE"],
    };
    const compiler = { path: "g++", leadingArguments: [], identity: "" };
    await compile({ artefact, compiler, header: cppHeader(), folder, advance() {} });
    mkdirSync(join(folder, "captures"));
  }, 300_000);

  function run(unit: string) {
    const env = {
      TIDEMARK_PROFILE: folder,
      ASAN_OPTIONS: "detect_leaks=0",
      TSAN_OPTIONS: `halt_on_error=1 suppressions='${HERE}/thread.supp'`,
    };
    return execute([join(folder, "units"), unit], { env, timeout: 500_000 });
  }

  test.for(units)("%s", { timeout: 600_000 }, (unit, { skip }) => {
    skip(unit.startsWith("limit") && (process.env.LIMITS !== "all" || sanitizers === "thread"), "it is slow");
    skip(!output([join(folder, "units")]).includes(unit), "it is for another processor");
    expect(run(unit)).toMatchObject({ status: 0, stderr: "" });
  });

  test("a fault is seen", () => {
    expect(run(fault).stderr).toContain(complaint);
  });
});
