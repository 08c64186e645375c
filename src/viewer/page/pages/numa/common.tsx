import type { JSX } from "preact";
import type { NumaMethod } from "../../../../analysis/numa/method.ts";
import type { NumaFigures } from "../../../../analysis/numa/metrics.ts";
import type { NumaGroup } from "../../../../analysis/numa/top.ts";
import { formatCount, formatShare } from "../../../../analysis/units.ts";
import { ACCESS_CLASSES, type AccessClass } from "../../../../profile/tables/numa.ts";
import { figure } from "../../../../report/figures.ts";
import { CLASS_NAMES, OUTSIDE } from "../../../../report/numa-names.ts";
import type { Answer } from "../../../queries/index.ts";
import { colour } from "../../charts/scales.ts";
import { useAnswer } from "../../client.ts";
import { nameOf, whereIs } from "../../names.ts";
import { Card, Empty, Legend, Pending } from "../../parts/card.tsx";
import { PlaceLink } from "../../parts/place.tsx";
import { type Column, figureColumn } from "../../parts/table.tsx";
import { tipFor } from "../../parts/tooltip.tsx";
import { useTimeQuestion } from "../../run.ts";

export type Numa = NonNullable<Answer<"numa">>;

/** Every NUMA page starts with how its figures came about. */
export function WithNuma({ title, children }: { title: string; children(numa: Numa): JSX.Element }): JSX.Element {
  const reply = useAnswer("numa", useTimeQuestion());
  const numa = reply.answer;
  if (numa === undefined) return <Pending reply={reply} />;
  if (numa === null) {
    const remedy =
      "`tidemark run --trace numa` records this, and `--simulate-nodes 2` predicts it on a machine with one node.";
    return (
      <Card title={title}>
        <Empty title="NUMA was not traced" remedy={remedy} />
      </Card>
    );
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

export function figureColumns<Row extends NumaFigures>(method: NumaMethod): Column<Row>[] {
  const columns: Column<NumaFigures>[] = [
    figureColumn<NumaFigures>("Cross-node", "crossNodeAccesses", "count", {
      bar: true,
      help: "Those that went to another node",
    }),
    figureColumn<NumaFigures>(accessesTitle(method), "accesses", "count"),
    figureColumn<NumaFigures>("Share", "remoteShare", "share", { help: "The share of them that crossed nodes" }),
    {
      title: "Classes",
      savedAs: "Local",
      value: (row) => row.localAccesses,
      cell: (row) => <ClassBar figures={row} />,
    },
    figureColumn<NumaFigures>("First touched", "firstTouchBytes", "bytes", {
      cell: (row) => figure("bytes", row.firstTouchBytes, row.touchesEstimated),
    }),
  ];
  return columns;
}

const ON_CODE_PAGE = { page: "numa-code" };

export const LINE_COLUMN: Column<NumaGroup> = {
  title: "Line",
  wide: true,
  value: (row) => `${nameOf(row)} ${whereIs(row)}`.trim(),
  cell: (row) => <PlaceLink place={row} change={ON_CODE_PAGE} />,
};

export const ALLOCATION_COLUMN: Column<NumaGroup> = {
  title: "Allocated at",
  wide: true,
  value: (row) => (row.function === null ? OUTSIDE : LINE_COLUMN.value(row)),
  cell: (row) => (row.function === null ? OUTSIDE : <PlaceLink place={row} />),
};

export const FIRST_TOUCH_COLUMN: Column<NumaGroup> = {
  title: "First touched at",
  value: ({ firstTouch }) => firstTouch && `${nameOf(firstTouch)} ${whereIs(firstTouch)}`.trim(),
  cell: ({ firstTouch }) =>
    firstTouch && <PlaceLink place={firstTouch} change={{ ...ON_CODE_PAGE, metric: "firstTouchBytes" }} />,
};
