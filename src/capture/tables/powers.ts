const LEAST = -128;
const POWERS = Float64Array.from({ length: 256 }, (_, index) => 2 ** (index + LEAST));

/** V8 takes some 50 ns for `2 ** n`, and the histories ask for it in every row. */
export const twoTo = (exponent: number): number => POWERS[exponent - LEAST] ?? 2 ** exponent;
