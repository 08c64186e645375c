import { bisector } from "d3-array";

export interface Range {
  address: number;
  bytes: number;
}

const byEnd = bisector(({ address, bytes }: Range) => address + bytes);

/** Ranges of addresses that do not overlap, in order. */
export class Ranges<R extends Range> {
  readonly all: R[] = [];

  constructor(ranges: Iterable<R> = []) {
    for (const range of ranges) this.add(range);
  }

  /** It replaces what it overlaps. */
  add(range: R): void {
    this.cut(range);
    if (range.bytes > 0) this.all.splice(this.firstAfter(range.address), 0, range);
  }

  /** Takes out, whole, the ranges that overlap this one. */
  take({ address, bytes }: Range): R[] {
    const first = this.firstAfter(address);
    let last = first;
    while (last < this.all.length && this.all[last]!.address < address + bytes) last++;
    return this.all.splice(first, last - first);
  }

  /** Takes out only these addresses. Returns the ranges that it hit, and the parts of them that remain. */
  cut(gap: Range): { hit: R[]; remains: R[] } {
    const end = gap.address + gap.bytes;
    const hit = this.take(gap);
    const remains = hit
      .flatMap((range) => [
        { ...range, bytes: gap.address - range.address },
        { ...range, address: end, bytes: range.address + range.bytes - end },
      ])
      .filter(({ bytes }) => bytes > 0);
    for (const range of remains) this.all.splice(this.firstAfter(range.address), 0, range);
    return { hit, remains };
  }

  /** The first range that ends after this address. */
  private firstAfter(address: number): number {
    return byEnd.right(this.all, address);
  }
}

/** The parts of `ranges` that none of `others` covers. */
export function without<R extends Range>(ranges: R[], others: Range[]): R[] {
  const rest = new Ranges(ranges);
  for (const other of others) rest.cut(other);
  return rest.all;
}

export function anyOverlap(ranges: Range[]): boolean {
  const sorted = ranges.toSorted((a, b) => a.address - b.address);
  return sorted.some(({ address, bytes }, index) => address + bytes > (sorted[index + 1]?.address ?? Infinity));
}
