import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Finding } from "../../../../analysis/findings/finding.ts";
import { formatDuration } from "../../../../analysis/units.ts";
import { figure } from "../../../../report/figures.ts";
import type { NotedFigures } from "../../../datasets/summary.ts";
import type { FindingPlace } from "../../../queries/moments.ts";
import type { State } from "../../../state.ts";
import { zoomedTo } from "../../charts/zoom.ts";
import { useAnswer } from "../../client.ts";
import { Card, Empty, Pending, Prose } from "../../parts/card.tsx";
import { Evidence } from "../../parts/evidence.tsx";
import { PlaceLink } from "../../parts/place.tsx";
import { type Run, useRun } from "../../run.ts";
import { link, NOTHING_PICKED, WHOLE_RUN } from "../../store.ts";
import { outliersOf } from "./ranks.tsx";

/** The pages that show these tables of `top`, which have no moment. */
const PAGE_OF_VIEW: Partial<Record<Finding["question"]["by"], string>> = {
  variable: "globals",
  "stack-use": "stack",
  allocation: "numa",
  binding: "numa-threads",
};

function momentOf(run: Run, timeNs: number, event: FindingPlace["event"]): Partial<State> {
  const margin = 20 * (event?.durationNs ?? 0);
  const zoom = zoomedTo(
    run,
    event ? { fromNs: timeNs - margin, toNs: timeNs + margin } : { fromNs: run.startNs, toNs: run.endNs },
  );
  return { ...zoom, ...NOTHING_PICKED, page: "timeline", at: timeNs - run.originNs, event: event?.id ?? "" };
}

function Item({ finding, found }: { finding: Finding; found: FindingPlace | undefined }): JSX.Element {
  const run = useRun();
  const { rule, description, question, space, savingBytes, savingNs, estimated } = finding;
  const page = PAGE_OF_VIEW[question.by];
  const view = { ...WHOLE_RUN, ...(space && { space }), only: "", blame: "user" as const, metric: question.sort ?? "" };
  const savings = [
    savingBytes && figure("bytes", savingBytes, estimated),
    savingNs && figure("ns", savingNs, true),
  ].filter(Boolean);
  return (
    <li class="finding">
      <div class="saving">
        <strong>{savings[0] ?? "–"}</strong>
        <span class="help">
          {savings.length === 0 ? "no saving known" : savings[1] ? `and ${savings[1]} to save` : "to save"}
        </span>
      </div>
      <div class="text">
        <header>
          <span class={rule === "out-of-memory" ? "tag alarm" : "tag warning"} title={description}>
            {rule}
          </span>
          <PlaceLink place={{ ...finding, functionKey: found?.functionKey }} change={view} />
          {space && run.peaks.length > 1 && <span class="help">in {space}</span>}
          {typeof found?.timeNs === "number" && (
            <a
              class="when"
              href={link({
                ...view,
                ...momentOf(run, found.timeNs, found.event),
                ...((question.at === "peak" || typeof question.at === "number") && { at: question.at }),
                ...(question.by === "address" && { page: "addresses" }),
              })}
            >
              Show at {formatDuration(found.timeNs - run.originNs)}
            </a>
          )}
          {finding.holder && (
            <a class="when" href={link({ ...view, page: "holders" })}>
              Show holders
            </a>
          )}
          {page && (
            <a class="when" href={link({ page })}>
              Show all
            </a>
          )}
        </header>
        <p>
          <Evidence finding={finding} />
        </p>
        <p class="advice">
          <Prose text={finding.advice} />
        </p>
      </div>
    </li>
  );
}

const SHOWN_AT_FIRST = 5;

export function Findings({ summary }: { summary: NotedFigures }): JSX.Element {
  const run = useRun();
  const reply = useAnswer("findings");
  const places = useAnswer("findingMoments").answer;
  const [showsAll, setShowsAll] = useState(false);
  const unjudged = summary.unjudged;
  const hasOutliers = outliersOf(run, summary).length > 0;
  const quietTitle = summary.installedCode ? "No findings" : "Nothing stands out";
  const findings = reply.answer;
  const ranked = findings ?? [];
  const isCut = !showsAll && ranked.length > SHOWN_AT_FIRST + 1;
  return (
    <Card title="Findings" help={ranked.length > 1 && "The gravest first"}>
      {!findings && <Pending reply={reply} />}
      {findings?.length === 0 && (
        <Empty
          title={hasOutliers ? "No finding, but the ranks above stand out" : quietTitle}
          remedy={
            summary.installedCode ||
            `No leak, growth or waste that was seen is large enough to be worth a change.${run.warnings.length > 0 ? " The warnings above say what was not seen." : ""}`
          }
        />
      )}
      <ol class="findings">
        {ranked.slice(0, isCut ? SHOWN_AT_FIRST : undefined).map((finding, index) => (
          <Item finding={finding} found={places?.[index]} />
        ))}
      </ol>
      {unjudged.map(({ message }) => (
        <p class="help">
          <Prose text={message} />
        </p>
      ))}
      {isCut && (
        <button type="button" class="more" onClick={() => setShowsAll(true)}>
          Show all {ranked.length} findings
        </button>
      )}
    </Card>
  );
}
