import type { JSX } from "preact";
import { plainName } from "../../../../analysis/function-name.ts";
import { formatBytes, formatCount, formatDuration, formatRate } from "../../../../analysis/units.ts";
import { hasWindow } from "../../../metrics.ts";
import { timeLabel } from "../../charts/scales.ts";
import { zoomedTo } from "../../charts/zoom.ts";
import { useAnswer } from "../../client.ts";
import { hex } from "../../names.ts";
import { Card, Empty, Facts, Pending } from "../../parts/card.tsx";
import { Stack } from "../../parts/place.tsx";
import { RankingTable } from "../../parts/ranking.tsx";
import { describeTime } from "../../parts/time-bar.tsx";
import { useRun, useSiteQuestion } from "../../run.ts";
import { go, link, NOTHING_PICKED, state } from "../../store.ts";

function Picked(): JSX.Element {
  const run = useRun();
  const { event, block } = state.value;
  const reply = useAnswer("picked", { event, block, space: run.space });
  const close = (
    <button type="button" class="plain" onClick={() => go(NOTHING_PICKED)}>
      Close
    </button>
  );
  if (!reply.answer) {
    return (
      <Card title="Event" class="inspector" actions={close}>
        {reply.answer === null ? <Empty title="This profile has no such event" /> : <Pending reply={reply} />}
      </Card>
    );
  }
  const { kind, name, startNs, endNs, bytes, address, stack } = reply.answer;
  const ns = (endNs ?? run.endNs) - startNs;
  const actions = (
    <>
      <a href={link(zoomedTo(run, { fromNs: startNs - ns, toNs: startNs + 2 * ns }))}>Zoom to it</a>
      {close}
    </>
  );
  const backtrace = kind === "call" || kind === "kernel" ? "all" : "memory";
  return (
    <Card title={kind === "kernel" ? plainName(name) : name} class="inspector" actions={actions}>
      <div class="picked">
        <Facts
          facts={[
            ["Start", timeLabel(startNs - run.originNs, Math.min(ns, startNs - run.originNs) / 100)],
            [kind === "block" ? "Lifetime" : "Duration", endNs === null ? "never freed" : formatDuration(ns)],
            bytes > 0 && ["Size", <span title={`${formatCount(bytes)} bytes`}>{formatBytes(bytes)}</span>],
            bytes > 0 && kind !== "block" && ns > 0 && ["Bandwidth", formatRate((bytes * 1e9) / ns)],
            address !== undefined && ["Address", hex(address)],
          ]}
        />
        {stack.length > 0 && <Stack frames={stack} />}
        {stack.length === 0 && kind !== "range" && (
          <Empty title="No stack was recorded" remedy={`\`tidemark run --cuda-backtrace ${backtrace}\` records it.`} />
        )}
      </div>
    </Card>
  );
}

function ChosenTime(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("ranking", { ...useSiteQuestion("all"), by: "line", limit: 20 });
  return (
    <Card
      title="Largest lines"
      help={`${describeTime(run)}, in ${run.space}`}
      class="inspector"
      actions={<a href={link({ page: "flame" })}>As a flame graph</a>}
    >
      <RankingTable reply={reply} />
    </Card>
  );
}

/** What was clicked in a lane, or else the lines of the chosen time. */
export function Inspector(): JSX.Element | null {
  const { peaks } = useRun();
  if (state.value.event !== null || state.value.block !== null) return <Picked />;
  return hasWindow(state.value) && peaks.length > 0 ? <ChosenTime /> : null;
}
