import type { Abbreviation, Abbreviations } from "./abbreviations.ts";
import { Tag } from "./constants.ts";
import type { Cursor } from "./cursor.ts";

const IS_OUTLINED = Array.from({ length: 0x80 }, (_, tag) => Object.values(Tag).includes(tag));

/** A unit's scopes, functions and variables in file order, so parents come before their children. */
export interface Outline {
  positions: number[];
  /** The index of the nearest enclosing entry in the outline, or -1. */
  parents: number[];
  layouts: Abbreviation[];
}

/** Passes over every entry of a unit, which is where reading a large module spends its time. */
export function readOutline(cursor: Cursor, abbreviations: Abbreviations): Outline {
  const positions: number[] = [];
  const parents: number[] = [];
  const layouts: Abbreviation[] = [];
  const enclosing: number[] = [];
  const end = cursor.buffer.length;
  let parent = -1;
  while (cursor.at < end) {
    const position = cursor.at;
    const code = cursor.uleb();
    if (code === 0) {
      parent = enclosing.pop() ?? -1;
      continue;
    }
    const layout = abbreviations.get(code);
    const { steps } = layout;
    cursor.at += steps[0]!;
    for (let step = 1; step < steps.length; step += 2) {
      cursor.varyingValue(steps[step]!);
      cursor.at += steps[step + 1]!;
    }
    if (layout.hasChildren) enclosing.push(parent);
    if (IS_OUTLINED[layout.tag]) {
      positions.push(position);
      parents.push(parent);
      layouts.push(layout);
      if (layout.hasChildren) parent = positions.length - 1;
    }
  }
  return { positions, parents, layouts };
}
