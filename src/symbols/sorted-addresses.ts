import { bisectLeft } from "d3-array";

/** Visits the index of every address in [start, end). `addresses` is ascending. */
export function forEachWithin(addresses: number[], start: number, end: number, visit: (index: number) => void): void {
  for (let index = bisectLeft(addresses, start); index < addresses.length && addresses[index]! < end; index++) {
    visit(index);
  }
}
