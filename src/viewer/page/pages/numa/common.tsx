import type { JSX } from "preact";
import type { NumaGroup } from "../../../../analysis/numa/groups.ts";
import type { NumaMethod } from "../../../../analysis/numa/method.ts";
import type { NumaFigures } from "../../../../analysis/numa/metrics.ts";
import { CLASS_NAMES } from "../../../../analysis/numa/names.ts";
import { formatCount, formatShare } from "../../../../analysis/units.ts";
import type { Column as ViewColumn } from "../../../../analysis/views/column.ts";
import { viewOf } from "../../../../analysis/views/index.ts";
import { ALLOCATION } from "../../../../analysis/views/numa.ts";
import { columnsOf } from "../../../../analysis/views/view.ts";
import { ACCESS_CLASSES, type AccessClass } from "../../../../profile/tables/numa.ts";
import type { Answer } from "../../../queries/index.ts";
import { colour } from "../../charts/scales.ts";
import { useAnswer } from "../../client.ts";
import { Card, Empty, EmptyCard, Legend, Pending } from "../../parts/card.tsx";
import { type Column, TableCard } from "../../parts/table.tsx";
import { tipFor } from "../../parts/tooltip.tsx";
import { type ViewOptions, viewColumns } from "../../parts/view.tsx";
import { type Run, useRun, useTimeQuestion } from "../../run.ts";

export type Numa = NonNullable<Answer<"numa">>;

/** Every NUMA page starts with how its figures came about. */
export function WithNuma({ title, children }: { title: string; children(numa: Numa): JSX.Element }): JSX.Element {
  const reply = useAnswer("numa", useTimeQuestion());
  const numa = reply.answer;
  if (numa === undefined) return <Pending reply={reply} />;
  if (numa === null) {
    const remedy =
      "`tidemark run --trace numa` records this, and `--simulate-nodes 2` predicts it on a machine with one node.";
    return <EmptyCard title={title} why="NUMA was not traced" remedy={remedy} />;
  }
  return (
    <>
      <div class={numa.simulated ? "notice warning" : "notice"}>{numa.notes.join(" ")}</div>
      {children(numa)}
    </>
  );
}

export const accessesTitle = ({ exact }: NumaMethod): string => (exact ? "Accesses" : "Samples");
export const tagged = ({ simulated }: NumaMethod, title: string): string => (simulated ? `${title}, simulated` : title);

const CLASS_COLOURS: Record<AccessClass, number | string> = {
  local: 0,
  remote: 5,
  unpinnedThread: 1,
  unpinnedPage: 6,
  unpinnedBoth: 3,
  localCpuless: 4,
  remoteCpuless: 2,
  unplaced: "series-rest",
};

function classesOf(figures: NumaFigures): { label: string; colour: string; count: number }[] {
  return ACCESS_CLASSES.map((name) => ({
    label: CLASS_NAMES[name],
    colour: colour(CLASS_COLOURS[name]),
    count: figures[`${name}Accesses`],
  })).filter(({ count }) => count > 0);
}

export function ClassBar({ figures }: { figures: NumaFigures }): JSX.Element {
  return (
    <span class="class-bar">
      {classesOf(figures).map(({ label, colour: background, count }) => (
        <span
          style={{ flex: count / figures.accesses, background }}
          {...tipFor(label, `${formatCount(count)} · ${formatShare(count / figures.accesses)}`)}
        />
      ))}
    </span>
  );
}

export function Classes({ numa, figures }: { numa: Numa; figures: NumaFigures }): JSX.Element {
  const classes = classesOf(figures);
  const outside =
    figures.outsideAccesses > 0 &&
    `${formatShare(figures.outsideAccesses / figures.accesses)} went outside any allocation`;
  return (
    <Card
      title={tagged(numa, `${accessesTitle(numa)} by class`)}
      help={outside}
      rows={() => classes.map(({ label, count }) => ({ class: label, count }))}
      isTable
    >
      {classes.length === 0 && <Empty title="No access was seen" />}
      {classes.length > 0 && (
        <div class="padded classes">
          <ClassBar figures={figures} />
          <Legend items={classes.map((each) => ({ ...each, value: formatShare(each.count / figures.accesses) }))} />
        </div>
      )}
    </Card>
  );
}

const ON_CODE_PAGE = { page: "numa-code" };
const CLASSES: Column<NumaFigures> = {
  title: "Classes",
  savedAs: "Local",
  value: (row) => row.localAccesses,
  cell: (row) => <ClassBar figures={row} />,
};

/** Renders a view's columns, and adds each row's classes. Code that accesses memory leads to the NUMA page of code. */
export function numaColumns<Row extends NumaFigures>(
  run: Run,
  columns: ViewColumn[],
  rows: Row[],
  custom?: ViewOptions<Row>["custom"],
): Column<Row>[] {
  const firstTouch = { ...ON_CODE_PAGE, metric: "firstTouchBytes" };
  const links = { firstTouch, function: columns.includes(ALLOCATION[0]!) ? {} : ON_CODE_PAGE };
  return [...viewColumns(run, columns, rows, { custom, links }), CLASSES];
}

/** The columns of `top` for accesses by line or by allocation. */
export function groupColumns({ exact }: NumaMethod, by: "line" | "allocation", sort?: string): ViewColumn[] {
  return columnsOf(viewOf({ by, sort: "accesses" }), { sort, rows: [{ exact }] });
}

export function GroupCard(props: {
  numa: Numa;
  by: "line" | "allocation";
  title: string;
  help?: string;
  rows: NumaGroup[];
}): JSX.Element | null {
  const { numa, by, title, help, rows } = props;
  const columns = numaColumns(useRun(), groupColumns(numa, by), rows);
  return <TableCard {...{ help, rows, columns }} title={tagged(numa, title)} first={10} />;
}
