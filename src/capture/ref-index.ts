export const ABSENT = -1;

/** The place of each ref in an ascending list of them. A `Map` takes ten times as long to fill. */
export class RefIndex {
  /** For each run of 2^shift positions, the first place whose ref is not before it. */
  private readonly starts: Int32Array;
  private readonly shift: number;

  constructor(private readonly refs: Uint32Array) {
    const last = refs.at(-1) ?? 0;
    this.shift = Math.min(32 - Math.clz32(last / (refs.length + 1)), 31);
    this.starts = new Int32Array((last >>> this.shift) + 2).fill(refs.length);
    for (let place = 0, run = 0; place < refs.length; place++) {
      for (const own = refs[place]! >>> this.shift; run <= own; run++) this.starts[run] = place;
    }
  }

  placeOf(ref: number): number {
    const { refs, starts } = this;
    const run = ref >>> this.shift;
    if (run >= starts.length - 1) return ABSENT;
    for (let low = starts[run]!, high = starts[run + 1]!; low < high; ) {
      const middle = (low + high) >>> 1;
      if (refs[middle] === ref) return middle;
      if (refs[middle]! < ref) low = middle + 1;
      else high = middle;
    }
    return ABSENT;
  }

  placesOf(refs: Float64Array): Int32Array {
    const places = new Int32Array(refs.length);
    for (let at = 0; at < refs.length; at++) places[at] = this.placeOf(refs[at]!);
    return places;
  }
}
