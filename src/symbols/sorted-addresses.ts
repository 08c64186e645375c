/** The index of the first of the ascending numbers that is at least `value`. */
export function lowerBound(numbers: number[], value: number): number {
  let low = 0;
  for (let high = numbers.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (numbers[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Visits the index of every address in [start, end). `addresses` is ascending. */
export function forEachWithin(addresses: number[], start: number, end: number, visit: (index: number) => void): void {
  for (let index = lowerBound(addresses, start); index < addresses.length && addresses[index]! < end; index++) {
    visit(index);
  }
}
