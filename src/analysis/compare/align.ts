/** Pairs the lines of one function before and after an edit, as a diff pairs lines of text. */

/** What a line did. Equal values at one index are evidence that two lines are the same. */
export interface Traits {
  position: number;
  evidence: (number | null)[];
}

/** Without evidence, two lines are better left unpaired. Neighbours that moved equally far vouch for each other. */
const WITHOUT_EVIDENCE = -0.25;
const SAME_SHIFT = 1;
const SAME_POSITION = 0.5;
/** Past this the table is too large, and only lines that kept their position are paired. */
const MOST_CELLS = 4_000_000;

function likeness(a: Traits, b: Traits): number {
  const agreeing = a.evidence.filter((value, index) => value !== null && value === b.evidence[index]).length;
  return WITHOUT_EVIDENCE + agreeing + (a.position === b.position ? SAME_POSITION : 0);
}

/** Pairs of indices that keep the order of both lists, which are sorted by position. */
export function align(before: Traits[], after: Traits[]): [number, number][] {
  const isUnchanged = ({ evidence }: Traits, index: number): boolean =>
    evidence.join() === after[index]!.evidence.join();
  if (before.length === after.length && (before.length === 1 || before.every(isUnchanged))) {
    return before.map((_, index) => [index, index]);
  }
  if (before.length * after.length > MOST_CELLS) return byPosition(before, after);
  const width = after.length + 1;
  // The best score of the first i and j lines: in any way, and with the last two paired.
  const best = new Float32Array((before.length + 1) * width);
  const paired = new Float32Array(best.length).fill(Number.NEGATIVE_INFINITY);
  const shift = (i: number, j: number): number => after[j - 1]!.position - before[i - 1]!.position;
  const continued = (i: number, j: number): number =>
    i > 1 && j > 1 && shift(i, j) === shift(i - 1, j - 1)
      ? paired[(i - 1) * width + j - 1]! + SAME_SHIFT
      : Number.NEGATIVE_INFINITY;
  for (let i = 1; i <= before.length; i++) {
    for (let j = 1; j <= after.length; j++) {
      const cell = i * width + j;
      paired[cell] = likeness(before[i - 1]!, after[j - 1]!) + Math.max(best[cell - width - 1]!, continued(i, j));
      best[cell] = Math.max(paired[cell]!, best[cell - width]!, best[cell - 1]!);
    }
  }

  const pairs: [number, number][] = [];
  for (let i = before.length, j = after.length, inRun = false; i > 0 && j > 0; ) {
    const cell = i * width + j;
    if (inRun || paired[cell] === best[cell]) {
      inRun = continued(i, j) > best[cell - width - 1]!;
      pairs.push([--i, --j]);
    } else if (best[cell] === best[cell - width]) i--;
    else j--;
  }
  return pairs.reverse();
}

function byPosition(before: Traits[], after: Traits[]): [number, number][] {
  const indices = new Map(after.map(({ position }, index) => [position, index]));
  return before.flatMap(({ position }, index) => (indices.has(position) ? [[index, indices.get(position)!]] : []));
}
