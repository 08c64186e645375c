import type { JSX } from "preact";
import type { PoolHolder, Training, TrainingStep, TrainingSums } from "../../../../analysis/pools/training.ts";
import { formatBytes, formatCount } from "../../../../analysis/units.ts";
import { signed } from "../../../../report/figures.ts";
import { useAnswer } from "../../client.ts";
import { Card, Empty, Facts, Pending } from "../../parts/card.tsx";
import { type Column, figureColumn, TableCard } from "../../parts/table.tsx";
import { useRun } from "../../run.ts";
import { ownerName } from "./common.tsx";

const SUMS: Column<TrainingSums>[] = [
  figureColumn<TrainingSums>("Most in use", "highBytes", "bytes", { bar: true }),
  figureColumn<TrainingSums>("Time", "timeNs", "ns"),
  figureColumn<TrainingSums>("Allocations", "count", "count"),
  figureColumn<TrainingSums>("Allocated", "bytes", "bytes"),
];
const COPIES: Column<TrainingSums>[] = [
  figureColumn<TrainingSums>("To device", "h2dBytes", "bytes"),
  figureColumn<TrainingSums>("To host", "d2hBytes", "bytes"),
];

function Holders({ title, name, rows }: { title: string; name: string; rows: PoolHolder[] }): JSX.Element {
  return (
    <TableCard<PoolHolder>
      title={title}
      rows={rows}
      first={8}
      columns={[
        { title: name, wide: true, value: (row) => row.name },
        figureColumn("At the peak", "atPeakBytes", "bytes", { bar: true }),
        figureColumn("Allocations", "count", "count"),
        figureColumn("Allocated", "bytes", "bytes"),
      ]}
    />
  );
}

export function TrainingPage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("training");
  if (reply.answer === undefined) return <Pending reply={reply} />;
  if (reply.answer === null) {
    return (
      <Card title="Training">
        <Empty
          title="No training loop was recognised"
          remedy="`tidemark run --trace cuda` or `--trace cuda-memory` finds the steps and phases of a PyTorch program."
        />
      </Card>
    );
  }
  const { peak, stepCount, passesPerStep, growthBytesPerStep, transfersPartial, phases, steps, modules, nodes } =
    reply.answer;
  const sums = [...SUMS, ...(phases.some(({ h2dBytes }) => h2dBytes !== null) ? COPIES : [])];
  const help = transfersPartial ? "The rolling window dropped some transfers" : undefined;
  const when = [peak.phase, peak.step !== null && `step ${peak.step}`].filter(Boolean).join(", ");
  return (
    <>
      <Card
        title={`Training on ${ownerName(run, reply.answer)}`}
        help="A block persists if it lives through a whole step"
      >
        <Facts
          facts={[
            ["Steps", formatCount(stepCount)],
            passesPerStep !== null && ["Passes a step", formatCount(passesPerStep)],
            ["Peak", formatBytes(peak.bytes)],
            peak.persistentBytes !== null && ["Of it, persistent", formatBytes(peak.persistentBytes)],
            peak.perStepBytes !== null && ["Made by the step", formatBytes(peak.perStepBytes)],
            growthBytesPerStep !== null && ["Growth a step", signed("bytes", growthBytesPerStep)],
            when !== "" && ["Peak reached in", when],
          ]}
        />
      </Card>
      <TableCard<Training["phases"][number]>
        title="Phases"
        help={help}
        rows={phases}
        columns={[
          { title: "Phase", wide: true, value: ({ phase }) => phase },
          figureColumn("At the peak", "atPeakBytes", "bytes", {
            bar: true,
            help: "What the phase had allocated of the peak",
          }),
          ...sums,
        ]}
      />
      <Holders title="Modules" name="Class" rows={modules} />
      <Holders title="Autograd nodes" name="Node" rows={nodes} />
      <TableCard<TrainingStep>
        title="Steps"
        help={help}
        rows={steps}
        first={10}
        columns={[
          { title: "Step", wide: true, value: ({ step }) => step },
          ...sums,
          figureColumn("In use at its end", "endBytes", "bytes"),
        ]}
      />
    </>
  );
}
