import fc from "fast-check";
import { expect, test } from "vitest";
import { matchLines } from "../../../src/analysis/compare/match.ts";

const row = (id: string, line: number, size: number, name = "f", file = "/a/x.c") => ({
  id,
  function: name,
  file,
  line,
  module: null,
  size,
});
type Row = ReturnType<typeof row>;

const pairs = (before: Row[], after: Row[]) =>
  matchLines(before, after, ({ size }) => [size])
    .map((pair) => `${pair.before?.id ?? "-"}${pair.after?.id ?? "-"}`)
    .sort();

test.each([
  ["a line inserted above takes the number of another", [row("a", 5, 1)], [row("n", 5, 9), row("a", 6, 1)], "-n aa"],
  ["two lines change places", [row("a", 5, 1), row("b", 6, 2)], [row("b", 5, 2), row("a", 6, 1)], "aa bb"],
  ["all lines move and change", [row("a", 5, 1), row("b", 8, 2)], [row("a", 15, 3), row("b", 18, 4)], "aa bb"],
  ["one goes and another comes", [row("a", 5, 1), row("b", 8, 2)], [row("a", 15, 1), row("n", 30, 4)], "-n aa b-"],
  ["the function is renamed", [row("a", 5, 1)], [row("a", 9, 1, "g")], "aa"],
  ["its signature changes", [row("a", 5, 1, "f(int)")], [row("a", 9, 2, "f(long)")], "aa"],
  ["the compiler clones it", [row("a", 5, 1)], [row("a", 9, 2, "f.constprop.0")], "aa"],
  ["the file is renamed", [row("a", 5, 1)], [row("a", 9, 2, "f", "/b/y.c")], "aa"],
  [
    "namesakes in two files move with their tree",
    [row("a", 5, 1, "f", "/1/p/x.c"), row("b", 5, 2, "f", "/1/q/x.c")],
    [row("a", 5, 2, "f", "/2/p/x.c"), row("b", 5, 1, "f", "/2/q/x.c")],
    "aa bb",
  ],
])("%s", (_, before, after, expected) => {
  expect(pairs(before, after).join(" ")).toBe(expected);
});

test("lines that only move are all found again, even where they are alike", () => {
  const line = fc.record({ size: fc.nat(2), gap: fc.integer({ min: 1, max: 4 }), inserted: fc.nat(3) });
  fc.assert(
    fc.property(fc.array(line, { maxLength: 12 }), (lines) => {
      let [then, now] = [0, 0];
      const before = lines.map(({ size, gap }, index) => {
        then += gap;
        return row(`${index} `, then, size);
      });
      const after = lines.map(({ size, gap, inserted }, index) => {
        now += gap + inserted;
        return row(`${index} `, now, size);
      });
      expect(pairs(before, after)).toEqual(before.map(({ id }) => id + id).sort());
    }),
    { seed: 7, numRuns: 2000 },
  );
});
