/** Visits the index of every address in [start, end). `addresses` is ascending. */
export function forEachWithin(addresses: number[], start: number, end: number, visit: (index: number) => void): void {
  let low = 0;
  for (let high = addresses.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (addresses[middle]! < start) low = middle + 1;
    else high = middle;
  }
  for (; low < addresses.length && addresses[low]! < end; low++) visit(low);
}
