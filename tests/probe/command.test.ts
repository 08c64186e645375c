// `tidemark probe` and its executor, against a stand-in for the driver, and the files that it writes.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { readModel } from "../../src/allocator-model/store.ts";
import { hasCudaDriver } from "../../src/launch/cuda/cuda.ts";
import { compile, scratch, tidemark } from "../support/index.ts";
import { buildNvml, MiB, MODEL_V1 } from "./cards.ts";

describe("tidemark probe", () => {
  const libraries = scratch();
  const probe = (models: string, words: string[] = [], env = {}) =>
    tidemark(["probe", ...words], { env: { LD_LIBRARY_PATH: libraries, TIDEMARK_MODELS: models, ...env } });
  const saved = (models: string) => join(models, "Simulated-GPU-0-999.01.json");

  beforeAll(() => {
    const nvml = buildNvml(libraries);
    compile("tests/probe/programs/driver.c", ["-shared", "-fPIC", nvml], { output: join(libraries, "libcuda.so.1") });
  });

  test("prints a table and saves a model, which a disturbed probe does not replace", () => {
    const models = join(scratch(), "new");
    const { status, stdout } = probe(models);
    expect(status).toBe(0);
    expect(stdout).toMatch(/^Simulated GPU 0, driver 999.01\n.*A context takes: 300 MiB/);
    expect(stdout).toMatch(/Larger blocks round to +64.0 KiB +4.00 KiB\n/);
    expect(stdout).toMatch(/Exact on unseen calls +2,000 of 2,000 +1,000 of 1,000\n/);
    expect(stdout).not.toContain("Warning");
    const model = readModel(saved(models));
    expect(model).toMatchObject({ contextBytes: 300 * MiB, otherProcesses: 0, device: { largestPooledBytes: 0 } });
    expect(model.bytesPerSecond.h2dPinned).toBeLessThan(64 * MiB * 1000);

    const disturbed = probe(models, [], { OTHER_GROWS: "1" }).stdout;
    expect(disturbed).toMatch(/Warning: Another process changed.*Kept the undisturbed model/s);
    expect(readModel(saved(models))).toEqual(model);
  });

  test("prints the model even where it cannot be saved", () => {
    const { status, stdout, stderr } = probe(join(MODEL_V1, "models"), ["--json"], { OTHER_MIB: "100" });
    expect(JSON.parse(stdout)).toMatchObject({ otherProcesses: 1, disturbed: false, contextBytes: 300 * MiB });
    expect([status, stderr]).toEqual([2, expect.stringMatching(/cannot write .*set TIDEMARK_MODELS/)]);
  });

  test.each([
    [["--device", "3"], {}, /there is no GPU 3/],
    [[], { OTHER_MIB: "3790" }, /ran out of memory.*when it is idle/],
    ...(hasCudaDriver() ? [] : [[[], { LD_LIBRARY_PATH: "" }, /no NVIDIA driver here/]]),
  ] as [string[], object, RegExp][])("refuses %j with %j in one line", (words, env, message) => {
    const models = scratch();
    const { status, stderr } = probe(models, words, env);
    expect([status, stderr.trim().split("\n")]).toEqual([2, [expect.stringMatching(message)]]);
    expect(existsSync(saved(models))).toBe(false);
  });
});

describe("a model's file", () => {
  const text = readFileSync(MODEL_V1, "utf8");
  const model = JSON.parse(text);
  const read = (data: string | Buffer | object) => {
    const path = join(scratch(), "model.json");
    writeFileSync(path, typeof data === "string" || Buffer.isBuffer(data) ? data : JSON.stringify(data));
    return readModel(path);
  };

  test("of version 1 opens, however an editor saved it", () => {
    const utf16 = Buffer.from(`\uFEFF${text}`, "utf16le");
    for (const data of [text, `\uFEFF${text}`, text.replaceAll("\n", "\r\n"), utf16, Buffer.from(utf16).swap16()]) {
      expect(read(data)).toEqual(model);
    }
  });

  test("may lack keys, and have others", () => {
    const { pinned: _, contextBytes: __, ...rest } = model;
    expect(read({ ...rest, later: 1 })).toMatchObject({ contextBytes: "unknown", pinned: { fit: "unknown" } });
  });

  const withDevice = (rules: object) => ({ ...model, device: { ...model.device, ...rules } });
  test.each([
    ["", /is not an allocator model/],
    [text.slice(0, 200), /is not valid JSON/],
    [{ ...model, version: 2 }, /version 2, newer.*upgrade/],
    [{ ...model, device: 3 }, /device must be an object/],
    [withDevice({ granularityBytes: 0 }), /device.granularityBytes must be a whole number above 0/],
    [withDevice({ fit: "snug" }), /device.fit must be one of best, first/],
    [withDevice({ sizeClasses: [4096, 1024] }), /rising list/],
    [withDevice({ sizeClasses: [1024] }), /must end with largestPooledBytes/],
    [withDevice({ poolBytes: 1024 }), /must not exceed poolBytes/],
  ])("is refused with the cause, case %#", (data, message) => {
    expect(() => read(data)).toThrow(message);
  });

  test("must be a file", () => {
    expect(() => readModel(scratch())).toThrow(/is not an allocator model/);
    expect(() => readModel("/dev/zero")).toThrow(/is not an allocator model/);
    expect(() => readModel(join(scratch(), "none"))).toThrow(/cannot read .*ENOENT/);
  });
});
