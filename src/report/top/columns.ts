/** The kinds of column that every table of `top` is made of. */

import type { Unit } from "../../analysis/metrics.ts";
import type { Place } from "../../analysis/sites.ts";
import type { TopRow, TopTable } from "../../analysis/top.ts";
import { figure } from "../figures.ts";
import { functionName, whereIs } from "../names.ts";
import type { Column } from "../table.ts";
import type { Terminal } from "../terminal.ts";

export type Columns = Column<TopRow>[];

export interface Context {
  terminal: Terminal;
  top: TopTable;
  /** What unfreed blocks are called. */
  unfreed: string;
  originNs: number;
  /** The figures come from sampling. */
  estimated: boolean;
  severalProcesses: boolean;
}

export const number = (key: string, title: string, unit: Unit, estimated = false): Column<TopRow> => ({
  title,
  cell: (row) => figure(unit, row[key], estimated),
});
export const label = (key: string, title = key): Column<TopRow> => ({ title, cell: (row) => String(row[key] ?? "") });
export const text = (key: string, title = key): Column<TopRow> => ({ ...label(key, title), text: "start" });
export const word = (key: string, title = key): Column<TopRow> => ({ ...label(key, title), text: "whole" });
export const bytes = (key: string, title = key): Column<TopRow> => number(key, title, "bytes");
export const pid = ({ severalProcesses }: Context): Columns => (severalProcesses ? [label("pid")] : []);

export function place({ terminal }: Context): Columns {
  return [
    { title: "function", cell: (row) => functionName(row as unknown as Place), text: "start" },
    { title: "where", cell: (row) => whereIs(terminal, row as unknown as Place), text: "end", paint: terminal.dim },
  ];
}
