import Papa from "papaparse";

export type Cell = string | number | boolean | null | undefined;

const OPTIONS = {
  // A spreadsheet would run such a text as a formula, quoted or not.
  escapeFormulae: /^\s*[=+\-@]|^[\t\r\n]/,
  // Where these separate cells, the rest of a text could otherwise start a formula.
  quotes: (cell: Cell) => typeof cell === "string" && /[;\t]/.test(cell),
};

/** Lines of CSV as RFC 4180 has it, for the exports and the viewer. */
export function csvLines(rows: Cell[][]): string {
  return rows.length === 0 ? "" : `${Papa.unparse(rows, OPTIONS)}\r\n`;
}
