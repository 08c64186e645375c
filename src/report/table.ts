import type { Paint, Terminal } from "./terminal.ts";
import { clip, harmless, widthOf } from "./text.ts";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => string;
  /**
   * Figures line up on the right. Text lines up on the left, and when it does not fit keeps its `start` or `end`.
   * A function's `name` loses its outer scopes first.
   */
  text?: "start" | "end" | "name" | "whole";
  paint?: Paint;
}

const GAP = "  ";
const NARROWEST_TEXT = 16;

/** One line a row, under a line of titles if any column has one. Columns that are empty throughout are left out. */
export function table<Row>(terminal: Terminal, columns: Column<Row>[], rows: Row[], indent = ""): string[] {
  const laid = columns
    .map((column) => {
      const cells = rows.map((row) => harmless(column.cell(row)));
      const title = harmless(column.title);
      return { ...column, title, cells, width: cells.reduce((most, cell) => Math.max(most, widthOf(cell)), 0) };
    })
    .filter(({ width }) => width > 0);
  for (const column of laid) column.width = Math.max(column.width, widthOf(column.title));

  const clippable = laid.filter(({ text }) => text !== undefined && text !== "whole");
  let excess = laid.reduce((sum, { width }) => sum + width + GAP.length, indent.length - GAP.length) - terminal.width;
  for (; excess > 0 && clippable.length > 0; excess--) {
    const widest = clippable.reduce((a, b) => (b.width > a.width ? b : a));
    if (widest.width <= NARROWEST_TEXT) break;
    widest.width--;
  }

  const line = (cellOf: (column: (typeof laid)[number]) => string, paintAll?: Paint): string => {
    const parts = laid.map((column) => {
      const { text, width, paint } = column;
      const whole = text === "name" ? withScopesThatFit(cellOf(column), width) : cellOf(column);
      const cell = clip(whole, width, text === "end" ? "end" : "start");
      const padding = " ".repeat(Math.max(width - widthOf(cell), 0));
      const painted = cell === "" ? cell : ((paintAll ?? paint)?.(cell) ?? cell);
      return text ? painted + padding : padding + painted;
    });
    return (indent + parts.join(GAP)).trimEnd();
  };
  const titles = laid.some(({ title }) => title !== "") ? [line(({ title }) => title, terminal.dim)] : [];
  return titles.concat(rows.map((_, index) => line(({ cells }) => cells[index]!)));
}

/** The outermost scope that is left, with its template arguments. An offset into a binary has none. */
const OUTER_SCOPE =
  /^(?:…::|…\.)?[\w/]+(?:<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>|<.*?…>)?(::|\.)(?!operator\(\))(?![^+]*\+0x)/;

function withScopesThatFit(name: string, width: number): string {
  while (widthOf(name) > width && OUTER_SCOPE.test(name)) name = name.replace(OUTER_SCOPE, "…$1");
  return name;
}
