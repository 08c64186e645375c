import { expect, test } from "vitest";
import { causeOf, causeUnderLimit } from "../../../src/analysis/findings/tensors/causes.ts";
import { type BatchRun, fitBatch } from "../../../src/analysis/pools/batch-fit.ts";
import { growthOfSteps } from "../../../src/analysis/pools/step-growth.ts";
import { type Change, refinedPhases, stepNumbers } from "../../../src/capture/tables/pools/steps.ts";

const GiB = 2 ** 30;

test.each([
  ["request", 100, 1, 2, 77],
  ["request", 79, 2, 2, 77],
  ["live data", 26, 77, 77, 1],
  ["live data", 0.1, 79, 79.3, 0],
  ["fragmentation", 26, 38, 77, 1],
  ["outside", 26, 1, 1, 1],
  ["limit", 26, 1, 1, 78],
  ["live data", 30, 60, 60, 10],
])("%s: %d GiB refused with %d in use, %d reserved and %d of 80 free", (cause, ...sizes) => {
  const [bytes, used, reserved, free] = sizes.map((size) => size * GiB) as [number, number, number, number];
  expect(causeOf({ owner: "pytorch", bytes, used, reserved, free, total: 80 * GiB, largestFree: null })).toBe(cause);
});

test.each([
  ["live data", 1, 9, 9.5],
  ["fragmentation", 1, 6, 9.5],
  ["request", 26, 1, 1],
])("%s under a limit: %d GiB refused with %d in use and %d reserved", (cause, ...sizes) => {
  const [bytes, used, reserved] = sizes.map((size) => size * GiB) as [number, number, number];
  const refusal = { owner: "pytorch", bytes, used, reserved, free: 60 * GiB, total: 80 * GiB, largestFree: null };
  expect([causeOf(refusal), causeUnderLimit(refusal)]).toEqual(["limit", cause]);
});

const PHASES = { d: "data", f: "forward", b: "backward", o: "optimizer" } as const;

/** Letters are phases. A digit is a site outside them, 1 being an upload. `|` is the end of an optimizer's step. */
function read(text: string, failed = false): string {
  const changes = [...text].map(
    (letter): Change => ({
      phase: PHASES[letter as keyof typeof PHASES] ?? "other",
      ended: letter === "|" ? "optimizer" : "none",
      site: Number(letter) || 0,
      isUpload: letter === "1",
    }),
  );
  const phases = refinedPhases(changes);
  const steps = stepNumbers(changes, phases, failed);
  return phases.map((phase, index) => `${phase === "other" ? "_" : phase[0]}${steps[index] ?? ""}`).join(" ");
}

test.each([
  ["a loop without modules", "912b.o|12b.o|", "s d1 f1 b1 _1 o1 _2 d2 f2 b2 _2 o2 _"],
  ["two optimizers in a row", "fbo|o|fbo|o|", "f1 b1 o1 _1 o1 _2 f2 b2 o2 _2 o2 _"],
  ["no optimizer", "9fb.fb.", "s f1 b1 _2 f2 b2 _"],
  ["an evaluation at the end", "fbo|f", "f1 b1 o1 _ f"],
  ["a step that was cut short", "fbo|fb", "f1 b1 o1 _2 f2 b2"],
  ["inference", "9f", "s f"],
])("the steps of %s", (_, changes, expected) => expect(read(changes)).toBe(expected));

test("a forward pass that ran out of memory is a step", () => expect(read("fbo|f", true)).toBe("f1 b1 o1 _2 f2"));

test("the fit follows the phase that rises, though another sets both peaks", () => {
  const run = (batchSize: number): BatchRun => ({
    ...{ batchSize, peakBytes: 500, reservedBytes: 1000, totalBytes: 2100, outsideBytes: 100 },
    highs: { optimizer: 500, backward: 300 + 10 * batchSize },
  });
  expect(fitBatch([run(2), run(4)])).toMatchObject({ phase: "backward", largestBatch: 170, cautiousBatch: 70 });
  expect(fitBatch([run(2), run(4)], 550)).toMatchObject({ largestBatch: 0 });
});

test.each([
  ["rounding that comes and goes", [3830, 3830, 3840, 3840, 3842, 3830, 3830, 3840, 3830, 3840], 0, false],
  ["a few steps that rise by chance", [3830, 3835, 3840], 0, false],
  ["a small and steady leak", [3830, 3831, 3832, 3833, 3834, 3835], 1, true],
  ["steps that get longer", [185, 185, 185, 265, 425, 745], 112, false],
  ["one step", [185], null, false],
])("the growth of %s", (_, levels, growthBytesPerStep, growsSteadily) => {
  const ends = levels.map((bytes, index) => ({ step: index + 2, bytes }));
  expect(growthOfSteps(ends)).toEqual({ growthBytesPerStep, growsSteadily });
});
