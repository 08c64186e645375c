import fc from "fast-check";
import { expect, test } from "vitest";
import { SortedIndex } from "../../src/profile/sorted-index.ts";

test("the index finds what a search of the list finds, however the numbers are spread", () => {
  const number = fc.oneof(fc.nat(40), fc.nat(), fc.maxSafeInteger());
  const lists = fc.oneof(fc.array(number), fc.array(number, { size: "max", maxLength: 400 }));
  const property = fc.property(lists, lists, (listed, others) => {
    const sorted = Float64Array.from(listed).sort();
    const asked = Float64Array.of(...listed, ...others, Number.NaN);
    expect([...new SortedIndex(sorted).placesOf(asked)]).toEqual([...asked].map((each) => sorted.indexOf(each)));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
