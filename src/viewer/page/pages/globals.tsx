import { sum } from "d3-array";
import type { JSX } from "preact";
import { Breakdown } from "../charts/breakdown.tsx";
import { useAnswer } from "../client.ts";
import { Pending } from "../parts/card.tsx";
import { ViewCard } from "../parts/view.tsx";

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
      <ViewCard
        by="variable"
        empty={[
          "No variables were found",
          "`tidemark run --trace heap` reads them from the binaries' symbols, so do not strip those.",
        ]}
        rows={variables}
      />
      <ViewCard by="binary" rows={binaries} />
    </>
  );
}
