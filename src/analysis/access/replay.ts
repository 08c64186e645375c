/** Bytes that would not have been held from one time until another. */
export interface Relief {
  fromNs: number;
  untilNs: number;
  bytes: number;
}

interface Change {
  timeNs: number;
  bytes: number;
}

function changesOf(spans: Relief[]): Change[] {
  const changes = spans.flatMap(({ fromNs, untilNs, bytes }) => [
    { timeNs: fromNs, bytes },
    { timeNs: untilNs, bytes: -bytes },
  ]);
  return changes.filter(({ timeNs }) => timeNs !== Infinity).sort((a, b) => a.timeNs - b.timeNs);
}

/** The live total of some blocks over time, which can be played again with other lives or sizes. */
export class Replay {
  readonly peakBytes: number;
  /** When the peak was first reached. */
  readonly peakNs: number;
  private readonly changes: Change[];

  constructor(blocks: { startNs: number; endNs: number; bytes: number }[]) {
    this.changes = changesOf(blocks.map(({ startNs, endNs, bytes }) => ({ fromNs: startNs, untilNs: endNs, bytes })));
    ({ bytes: this.peakBytes, timeNs: this.peakNs } = this.peakWith([]));
  }

  /** By how much the peak would fall. Another moment may become the peak. */
  fallWith(reliefs: Relief[]): number {
    return this.peakBytes - this.peakWith(changesOf(reliefs.filter(({ fromNs, untilNs }) => fromNs < untilNs))).bytes;
  }

  private peakWith(reliefs: Change[]): Change {
    const { changes } = this;
    let peak = { timeNs: 0, bytes: 0 };
    for (let change = 0, relief = 0, level = 0; change < changes.length || relief < reliefs.length; ) {
      const timeNs = Math.min(changes[change]?.timeNs ?? Infinity, reliefs[relief]?.timeNs ?? Infinity);
      while (changes[change]?.timeNs === timeNs) level += changes[change++]!.bytes;
      while (reliefs[relief]?.timeNs === timeNs) level -= reliefs[relief++]!.bytes;
      if (level > peak.bytes) peak = { timeNs, bytes: level };
    }
    return peak;
  }
}
