import type { JSX } from "preact";
import type { PoolHolder, TrainingSums } from "../../../../analysis/pools/training.ts";
import { formatBytes, formatCount, formatDuration } from "../../../../analysis/units.ts";
import { signed } from "../../../../report/figures.ts";
import type { HolderThen, TrainingThen } from "../../../queries/training.ts";
import { useAnswer } from "../../client.ts";
import { Card, Empty, Facts, Pending } from "../../parts/card.tsx";
import { type Column, figureColumn, TableCard } from "../../parts/table.tsx";
import { describeSpan, describeSums } from "../../parts/time-bar.tsx";
import { useRun, useTimeQuestion } from "../../run.ts";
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

type Holder = PoolHolder | HolderThen;

function Holders({
  title,
  name,
  help,
  rows,
}: {
  title: string;
  name: string;
  help?: string;
  rows: Holder[];
}): JSX.Element {
  return (
    <TableCard<Holder>
      title={title}
      help={help}
      rows={rows}
      first={8}
      columns={[
        { title: name, wide: true, value: (row) => row.name },
        {
          title: rows.some((row) => "liveBytes" in row) ? "Live" : "At the peak",
          unit: "bytes",
          bar: true,
          value: (row) => ("liveBytes" in row ? row.liveBytes : row.atPeakBytes),
        },
        figureColumn("Allocations", "count", "count"),
        figureColumn("Allocated", "bytes", "bytes"),
      ]}
    />
  );
}

function FactsThen({ during: { steps, highBytes, endBytes } }: { during: TrainingThen }): JSX.Element {
  const numbers = new Set([steps[0], steps.at(-1)].map((each) => each && formatCount(each.step)));
  return (
    <Facts
      facts={[
        [numbers.size > 1 ? "Steps" : "Step", steps.length > 0 ? [...numbers].join(" to ") : "none"],
        highBytes !== null && ["Most in use", formatBytes(highBytes)],
        endBytes !== null && ["In use at the end", formatBytes(endBytes)],
      ]}
    />
  );
}

export function TrainingPage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("training", useTimeQuestion());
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
  const { peak, stepCount, passesPerStep, growthBytesPerStep, transfersPartial, during } = reply.answer;
  const { phases, steps, modules, nodes } = during ?? reply.answer;
  const sums = [...SUMS, ...(phases.some(({ h2dBytes }) => h2dBytes !== null) ? COPIES : [])];
  const help = transfersPartial ? "The rolling window dropped some transfers" : undefined;
  const ofHolders =
    during && describeSums(run) + (during.isExact ? "" : `, in steps of ${formatDuration(run.resolutionNs)}`);
  const when = [peak.phase, peak.step !== null && `step ${peak.step}`].filter(Boolean).join(", ");
  return (
    <>
      <Card
        title={`Training on ${ownerName(run, reply.answer)}`}
        help={
          during
            ? during.span &&
              `${describeSpan(run, during.span)}: each stretch of a phase that meets the chosen time counts whole`
            : "A block persists if it lives through a whole step"
        }
      >
        {during ? (
          <FactsThen during={during} />
        ) : (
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
        )}
      </Card>
      <TableCard<TrainingThen["phases"][number] & { atPeakBytes?: number }>
        title="Phases"
        help={help}
        rows={phases}
        columns={[
          { title: "Phase", wide: true, value: ({ phase }) => phase },
          !during &&
            figureColumn("At the peak", "atPeakBytes", "bytes", {
              bar: true,
              help: "What the phase had allocated of the peak",
            }),
          ...sums,
        ]}
      />
      <Holders title="Modules" name="Class" help={ofHolders} rows={modules} />
      <Holders title="Autograd nodes" name="Node" help={ofHolders} rows={nodes} />
      <TableCard<TrainingThen["steps"][number]>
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
