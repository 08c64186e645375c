import type { JSX } from "preact";
import { countedAccesses } from "../../../../analysis/numa/method.ts";
import type { NumaNode } from "../../../../analysis/numa/summary.ts";
import { counted, formatCount, formatShare } from "../../../../analysis/units.ts";
import { NODE_COLUMNS } from "../../../../analysis/views/numa.ts";
import { figure } from "../../../../report/figures.ts";
import { Card, Empty, Tile } from "../../parts/card.tsx";
import { figureColumn, TableCard } from "../../parts/table.tsx";
import { tipFor } from "../../parts/tooltip.tsx";
import { ColumnsCard } from "../../parts/view.tsx";
import { accessesTitle, Classes, GroupCard, type Numa, tagged, WithNuma } from "./common.tsx";

function Tiles({ numa }: { numa: Numa }): JSX.Element {
  const { exact, accesses, threads, firstTouchBytes, touchesEstimated } = numa;
  const tiles = [
    [
      "Crossed nodes",
      figure("share", numa.remoteShare),
      `Of ${exact ? "the accesses" : "the time in memory accesses"}, from ${countedAccesses(numa, accesses)}`,
    ],
    [
      "First touched",
      figure("bytes", firstTouchBytes, touchesEstimated),
      `${figure("bytes", numa.hugeFirstTouchBytes, touchesEstimated)} of it in huge pages`,
    ],
    [
      "Unpinned threads",
      formatCount(threads.filter(({ node }) => node === null).length),
      `Of ${counted(threads.length, "thread")}, as last bound`,
    ],
    ["Nodes", formatCount(numa.nodeCount), numa.simulated ? "Simulated" : "As the kernel has them"],
  ] as const;
  return (
    <div class="tiles">
      {tiles.map(([title, value, help]) => (
        <Tile title={title} value={value} help={help} />
      ))}
    </div>
  );
}

function Matrix({ numa }: { numa: Numa }): JSX.Element {
  const { nodes, matrix, accesses } = numa;
  const most = Math.max(...matrix.map((row) => Math.max(...row)), 1);
  const cells = () =>
    nodes.flatMap((from, row) =>
      nodes.map((to, column) => ({ from: from.node, to: to.node, count: matrix[row]![column]! })),
    );
  const cell = (from: NumaNode, row: number, to: NumaNode, column: number): JSX.Element => {
    const count = matrix[row]![column]!;
    const heat = `color-mix(in oklab, var(${from === to ? "--shrank" : "--grew"}) ${(100 * count) / most}%, var(--raised))`;
    return (
      <td
        style={{ background: heat }}
        data-value={count}
        {...tipFor(
          `From node ${from.node} to node ${to.node}`,
          countedAccesses(numa, count),
          `distance ${from.distances[column]}`,
        )}
      >
        {count > 0 && formatShare(count / accesses)}
      </td>
    );
  };
  return (
    <Card title={tagged(numa, "Node to node")} help="From the thread's node to the page's" rows={cells} isTable>
      {accesses === 0 ? (
        <Empty title="No access was seen" />
      ) : (
        <div class="table padded">
          <table class="matrix">
            <tr>
              <td />
              {nodes.map(({ node }) => (
                <th scope="col">to {node}</th>
              ))}
            </tr>
            {nodes.map(
              (from, row) =>
                from.cpus !== "" && (
                  <tr>
                    <th scope="row">from {from.node}</th>
                    {nodes.map((to, column) => cell(from, row, to, column))}
                  </tr>
                ),
            )}
          </table>
        </div>
      )}
    </Card>
  );
}

function Overview({ numa }: { numa: Numa }): JSX.Element {
  type Distance = Numa["distances"][number];
  return (
    <>
      <Tiles numa={numa} />
      <div class="pair">
        <Matrix numa={numa} />
        <Classes numa={numa} figures={numa} />
        <ColumnsCard
          title={tagged(numa, "Nodes")}
          help="Whole run: the program's pages at its fullest"
          rows={numa.nodes}
          columns={NODE_COLUMNS}
        />
        <TableCard<Distance>
          title={tagged(numa, "Distances")}
          help="The kernel's measure: 10 is a node's own memory"
          rows={numa.distances}
          columns={[
            { title: "Distance", wide: true, value: ({ distance }) => distance },
            figureColumn(accessesTitle(numa), "accesses", "count", { bar: true }),
            { title: "Share", unit: "share", value: ({ accesses }) => accesses / numa.accesses },
          ]}
        />
      </div>
      <GroupCard
        numa={numa}
        by="allocation"
        title="Allocations"
        help="By the accesses that reached their blocks"
        rows={numa.allocations}
      />
    </>
  );
}

export function NumaSummaryPage(): JSX.Element {
  return <WithNuma title="Placement">{(numa) => <Overview numa={numa} />}</WithNuma>;
}
