/** Renders a view's columns in the viewer. */
import type { JSX } from "preact";
import type { Unit } from "../../../analysis/metrics.ts";
import type { Place } from "../../../analysis/sites.ts";
import type { FigureUnit, Column as ViewColumn } from "../../../analysis/views/column.ts";
import { TABLE_VIEWS, type ViewName } from "../../../analysis/views/index.ts";
import { columnsOf, type TopRow } from "../../../analysis/views/view.ts";
import { type CellContext, cellText, headingOf, isFigure } from "../../../report/cells.ts";
import type { State } from "../../state.ts";
import { baseName, nameOf, whereIs } from "../names.ts";
import { capitalised, type Run, useRun } from "../run.ts";
import { PlaceLink } from "./place.tsx";
import { type Column, TableCard, type TableCardProps } from "./table.tsx";

type ViewUnit = ViewColumn["unit"];

/** A link holds its own line, a figure has its own bar, and calls have a table of their own. */
const LEFT_OUT: ViewUnit[] = ["where", "histogram", "calls"];
/** These name a row, so they come first. */
const NAMES: ViewUnit[] = ["function", "variable", "symbol", "kernel", "kernelLine", "binary", "thread"];
const PLAIN_UNITS: Partial<Record<FigureUnit, Unit>> = {
  rate: "ratio",
  percent: "share",
  times: "ratio",
  moment: "ns",
  exactBytes: "bytes",
};

export interface ViewOptions<Row> {
  /** The space was sampled. */
  estimated?: boolean;
  /** By key: what a page does differently in a column, or false to leave it out. */
  custom?: Record<string, Partial<Column<Row>> | false>;
  /** By key: where a column's places lead, if not to the source page. */
  links?: Record<string, Partial<State>>;
}

function placeOf({ key, unit }: ViewColumn, row: TopRow): Place | undefined {
  const own = row as unknown as Place;
  if (unit === "function") return own;
  if (unit === "place") return (row[key] as Place | null) ?? undefined;
  if (unit === "variable") return { ...own, function: row[key] as string, module: null };
  if (unit !== "kernelLine" || !row[key]) return undefined;
  return { function: "", file: row[key] as string, line: row.kernelLine as number, module: null };
}

function rendered(column: ViewColumn, context: CellContext, change?: Partial<State>): Column<TopRow> {
  const { key, unit, help, bar, absent } = column;
  const title = capitalised(headingOf(column, context));
  const text = (row: TopRow): string => cellText(column, row, context);
  if (isFigure(unit)) {
    const value = (row: TopRow): number | null =>
      unit === "moment" && row[key] !== null ? Math.max(Number(row[key]) - context.originNs, 0) : (row[key] as number);
    const savedAs = unit === "rate" ? `${title} (bytes/s)` : column.heading === unit ? title : undefined;
    return { title, help, bar, savedAs, value, cell: text, unit: PLAIN_UNITS[unit] ?? (unit as Unit) };
  }
  if (unit === "symbol" || unit === "kernel" || unit === "binary") {
    const value = (row: TopRow): string => String(row[key] ?? text(row));
    const cell = (row: TopRow) => <span title={value(row)}>{unit === "binary" ? baseName(text(row)) : text(row)}</span>;
    return { title, help, value, cell };
  }
  const shown = (row: TopRow) => (absent && row[key] === null ? undefined : placeOf(column, row));
  return {
    title,
    help,
    value(row) {
      const place = shown(row);
      return place ? `${nameOf(place)} ${whereIs(place)}`.trim() : text(row);
    },
    cell(row) {
      const place = shown(row);
      return place ? <PlaceLink place={place} change={change} /> : text(row);
    },
  };
}

/** Names come first, then other labels, then figures. Columns that are blank throughout are left out. */
export function viewColumns<Row extends object>(
  { originNs, unfreedTitle: unfreed, processes }: Run,
  columns: ViewColumn[],
  rows: Row[],
  { estimated = false, custom = {}, links = {} }: ViewOptions<Row> = {},
): Column<Row>[] {
  const context = { originNs, unfreed, estimated, severalProcesses: processes.length > 1 };
  const hasText = (column: ViewColumn): boolean =>
    column.unit === "function" || rows.some((row) => cellText(column, row as TopRow, context) !== "");
  const rank = ({ unit }: ViewColumn): number => (NAMES.includes(unit) ? 0 : isFigure(unit) ? 2 : 1);
  const shown = columns
    .filter((column) => !LEFT_OUT.includes(column.unit) && custom[column.key] !== false && hasText(column))
    .sort((a, b) => rank(a) - rank(b));
  const widest = shown.find((column) => rank(column) === 0) ?? shown.findLast((column) => rank(column) === 1);
  return shown.map((column) => ({
    ...(rendered(column, context, links[column.key]) as Column<object>),
    wide: column === widest,
    ...custom[column.key],
  }));
}

type CardProps<Row> = ViewOptions<Row> & Omit<TableCardProps<Row>, "columns">;

export function ColumnsCard<Row extends object>({
  columns,
  ...card
}: CardProps<Row> & { columns: ViewColumn[] }): JSX.Element | null {
  return <TableCard first={10} {...card} columns={viewColumns(useRun(), columns, card.rows, card)} />;
}

/** A view's table, with its own columns, and by default its own title and help. */
export function ViewCard<Row extends object>({
  by,
  title,
  help,
  ...card
}: Omit<CardProps<Row>, "title"> & { by: ViewName; title?: string }): JSX.Element | null {
  const view = TABLE_VIEWS[by];
  const columns = columnsOf(view, { rows: card.rows as TopRow[] });
  return <ColumnsCard {...card} columns={columns} title={title ?? view.title ?? by} help={help ?? view.help} />;
}
