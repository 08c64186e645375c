import { sum } from "d3-array";
import type { JSX } from "preact";
import type { BinaryRow, VariableRow } from "../../../analysis/host/globals.ts";
import { Breakdown } from "../charts/breakdown.tsx";
import { useAnswer } from "../client.ts";
import { baseName } from "../names.ts";
import { Pending } from "../parts/card.tsx";
import { PlaceLink } from "../parts/place.tsx";
import { figureColumn, TableCard } from "../parts/table.tsx";

const KINDS = { global: "writable", constant: "constant", tls: "thread-local" };

export function GlobalsPage(): JSX.Element {
  const reply = useAnswer("globals");
  if (!reply.answer) return <Pending reply={reply} />;
  const { binaries, variables } = reply.answer;
  return (
    <>
      {binaries.length > 0 && (
        <Breakdown
          title="Static memory"
          help="Of every binary that was loaded, each counted once"
          parts={[
            { label: "Writable variables", bytes: sum(binaries, (row) => row.globalBytes) },
            { label: "Constants", bytes: sum(binaries, (row) => row.constantBytes) },
            { label: "Thread-local, for all threads", bytes: sum(binaries, (row) => row.tlsBytes * row.threads) },
          ]}
        />
      )}
      <TableCard<VariableRow>
        title="Variables"
        empty={[
          "No variables were found",
          "`tidemark run --trace heap` reads them from the binaries' symbols, so do not strip those.",
        ]}
        rows={variables}
        first={12}
        columns={[
          {
            title: "Variable",
            wide: true,
            value: ({ name }) => name,
            cell: (row) => <PlaceLink place={{ ...row, function: row.name, module: null }} />,
          },
          { title: "Kind", value: ({ kind }) => KINDS[kind] },
          { title: "Binary", value: ({ module }) => baseName(module) },
          figureColumn("Size", "size", "bytes"),
          figureColumn("Copies", "copies", "count", { help: "A thread-local variable has one for each thread" }),
          figureColumn("Total", "bytes", "bytes", { bar: true }),
        ]}
      />
      <TableCard<BinaryRow>
        title="Binaries"
        rows={binaries}
        first={12}
        columns={[
          {
            title: "Binary",
            wide: true,
            value: ({ module }) => module,
            cell: ({ module }) => <span title={module}>{baseName(module)}</span>,
          },
          figureColumn("Writable", "globalBytes", "bytes"),
          figureColumn("Constant", "constantBytes", "bytes"),
          figureColumn("Thread-local", "tlsBytes", "bytes", { help: "For one thread" }),
          figureColumn("Threads", "threads", "count"),
          figureColumn("Total", "bytes", "bytes", { bar: true }),
        ]}
      />
    </>
  );
}
