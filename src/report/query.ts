import type { QueryResult } from "../analysis/query.ts";
import { type Column, table } from "./table.ts";
import type { Terminal } from "./terminal.ts";

type Row = QueryResult["rows"][number];

/** Values are never rounded or shortened: they are what the user asked for. */
export function renderQuery(terminal: Terminal, { columns, rows }: QueryResult): string {
  if (rows.length === 0) return `${terminal.dim("(no rows)")}\n`;
  const laid = columns.map(
    (title, index): Column<Row> => ({
      title,
      cell: (row) =>
        typeof row[index] === "string" ? row[index] || " " : JSON.stringify(row[index]).replace(/^null$/, "NULL"),
      text: rows.some((row) => typeof row[index] === "number") ? undefined : "whole",
    }),
  );
  return `${table(terminal, laid, rows).join("\n")}\n`;
}
