import { sum } from "d3-array";
import type { JSX } from "preact";
import { METRICS } from "../../../../analysis/metrics.ts";
import { counted, formatBytes, formatDuration } from "../../../../analysis/units.ts";
import { hasBlocks, SPACE } from "../../../../profile/spaces.ts";
import { figure } from "../../../../report/figures.ts";
import { hasWindow, metricsFor } from "../../../metrics.ts";
import type { Answer } from "../../../queries/index.ts";
import type { State } from "../../../state.ts";
import { SpaceTrack } from "../../charts/space-track.tsx";
import { Tracks } from "../../charts/track.tsx";
import { embedded, useAnswer } from "../../client.ts";
import { Card, Pending, Prose, Tile } from "../../parts/card.tsx";
import { RankingTable } from "../../parts/ranking.tsx";
import { SpikeNotice } from "../../parts/spike.tsx";
import { describeSteps, describeSums, describeTime } from "../../parts/time-bar.tsx";
import { capitalised, unfreedWords, useRun, useSiteQuestion, useTimeQuestion } from "../../run.ts";
import { go, link, state, WHOLE_RUN } from "../../store.ts";
import { CategoriesCard } from "../gpu/categories.tsx";
import { BriefLedgers } from "../gpu/ledger.tsx";
import { BriefHostLedger } from "../resident.tsx";
import { Findings } from "./findings.tsx";
import { Devices, Processes, Spaces } from "./members.tsx";
import { Outliers, Spreads } from "./ranks.tsx";

type Summary = Answer<"summary">;

function RunFacts(): JSX.Element {
  const { processes, allocators, startNs, endNs, startedAt, lacks } = useRun();
  const pids = new Set(processes.map(({ host, pid }) => `${host} ${pid}`));
  const hosts = new Set(processes.map(({ host }) => host));
  const threads = processes.reduce((most, { peakThreads }) => Math.max(most, peakThreads), 0);
  const ends = processes.filter(({ ending }) => ending !== "exec");
  const main =
    ends.find(({ ending }) => ending === "running") ?? ends.find(({ pid }) => pid === processes[0]!.pid) ?? ends[0];
  const killed = ends.filter((process) => process !== main && process.ending === "signal").length;
  const sampleBytes = processes.find((process) => process.sampleBytes !== null)?.sampleBytes;
  const facts = [
    !lacks.includes("peakNs") && formatDuration(endNs - startNs),
    killed > 0 && `${counted(killed, "other")} killed`,
    pids.size > 1 && counted(pids.size, "process", "processes"),
    hosts.size > 1 && counted(hosts.size, "host"),
    threads > 1 && `${pids.size > 1 ? "up to " : ""}${counted(threads, "thread")}`,
    ...allocators,
    sampleBytes && `sampled every ${formatBytes(sampleBytes)}: ~ marks estimates`,
    !sampleBytes &&
      processes.some((process) => process.objectSampleBytes) &&
      "small objects sampled: ~ marks estimates",
    Date.parse(startedAt) > 0 &&
      new Date(startedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
  ];
  return (
    <p class="run-facts">
      {main && (
        <span
          class={`tag ${main.exit === 0 ? "good" : ["running", "detached", "imported"].includes(main.ending) ? "" : "alarm"}`}
        >
          {capitalised(main.outcome)}
        </span>
      )}
      <span>
        {facts.filter(Boolean).flatMap((fact, index) => [index > 0 && "  ·  ", <span class="fact">{fact}</span>])}
      </span>
    </p>
  );
}

function Tiles({ summary }: { summary: Summary | undefined }): JSX.Element | null {
  const run = useRun();
  const { peaks, space, originNs, unfreedTitle, lacks } = run;
  const peak = peaks.find((each) => each.space === space);
  if (!peak) return null;
  const totals = summary?.spaces[space];
  const shown = (unit: "bytes" | "count", value: number | undefined): string | undefined =>
    totals && figure(unit, value, totals.estimated);
  const error =
    totals && totals.peakErrorBytes > totals.peakBytes / 1000 ? `, within ${formatBytes(totals.peakErrorBytes)}` : "";
  const alone = hasBlocks(space) ? "Most at once" : "When most was resident";
  const who = peak.gaugeCount > 1 ? `Largest ${SPACE[space].perGpu ? "GPU" : "process"}` : alone;
  const copies = Object.values(summary?.transfers ?? {}).filter(({ count }) => count);
  const copied = (name: "bytes" | "timeNs"): number => sum(copies, (each) => each[name]!);
  const flame = (metric: string): Partial<State> => ({ page: "flame", metric, focus: "", only: "" });
  return (
    <div class="tiles">
      {!lacks.includes("peakBytes") && (
        <Tile
          title={hasBlocks(space) ? `Peak ${space}` : "In lines at the peak"}
          value={figure("bytes", peak.peakBytes, totals?.estimated)}
          help={`${who}, at ${formatDuration(Math.max(peak.peakNs - originNs, 0))}${error}`}
          to={flame("atPeakBytes")}
        />
      )}
      {hasBlocks(space) && (
        <>
          <Tile
            title="Allocations"
            value={figure("count", lacks.includes("count") ? null : peak.count, totals?.estimated)}
            help="Requests that succeeded"
            to={flame("count")}
          />
          <Tile
            title="Allocated"
            value={shown("bytes", totals?.bytes)}
            help="In all, freed or not"
            to={flame("bytes")}
          />
          <Tile
            title={capitalised(unfreedTitle)}
            value={shown("bytes", totals?.leakedBytes)}
            help={
              totals?.leakedCount
                ? `${totals.estimated ? "~" : ""}${counted(totals.leakedCount, "block")} ${unfreedWords(run)}`
                : capitalised(unfreedWords(run))
            }
            to={flame("leakedBytes")}
          />
        </>
      )}
      {typeof totals?.lostBytes === "number" && (
        <Tile
          title="Lost"
          value={shown("bytes", totals.lostBytes)}
          help={`${counted(totals.lostCount ?? 0, "block")} that no pointer reaches`}
          to={flame("lostBytes")}
        />
      )}
      {totals && totals.failedCount > 0 && (
        <Tile
          isAlarm
          title="Failed"
          value={figure("count", totals.failedCount)}
          help="Requests that were refused"
          to={flame("failedCount")}
        />
      )}
      {summary && copies.length > 0 && (
        <Tile
          title="Copied"
          value={formatBytes(copied("bytes"))}
          help={`In ${formatDuration(copied("timeNs"))} of GPU time`}
          to={{ page: "transfers" }}
        />
      )}
      {summary?.resident !== null && (
        <Tile
          title="Resident"
          value={summary && formatBytes(summary.resident.peakBytes)}
          help="Most RAM of any process"
          to={{ page: "resident" }}
        />
      )}
    </div>
  );
}

const CHOSEN_TILES = ["atHighestBytes", "liveBytes", "count", "bytes", "freedBytes"];

function ChosenTiles({ summary }: { summary: Summary | undefined }): JSX.Element {
  const run = useRun();
  const time = useTimeQuestion();
  const totals = useAnswer("totals", time).answer;
  const highest = useAnswer("highest", time).answer;
  const end = state.value.at === null ? "At the end of the interval" : describeTime(run);
  const helps: Record<string, string> = {
    liveBytes: end,
    atHighestBytes: highest ? `At ${formatDuration(Math.max(highest.timeNs - run.originNs, 0))}` : "",
  };
  return (
    <div class="tiles">
      {CHOSEN_TILES.filter((metric) => metricsFor(time, "sums").includes(metric)).map((metric) => (
        <Tile
          title={METRICS[metric]!.menu! + (metric === "liveBytes" ? ` in ${run.space}` : "")}
          value={totals && figure(METRICS[metric]!.unit, totals[metric], summary?.spaces[run.space]?.estimated)}
          help={helps[metric] ?? describeSums(run)}
          to={{ page: "flame", metric, focus: "", only: "" }}
        />
      ))}
    </div>
  );
}

function LargestLines(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("ranking", { ...useSiteQuestion("all"), only: "", by: "line", limit: 8 });
  const isSum = run.peaks.some(({ space, gaugeCount }) => space === run.space && gaugeCount > 1);
  const help = hasWindow(state.value) ? (
    <>
      {describeTime(run)}, {describeSteps(run)} ·{" "}
      <button type="button" class="plain" onClick={() => go(WHOLE_RUN)}>
        Clear
      </button>
    </>
  ) : run.lacks.includes("history") ? undefined : (
    `Whole run${isSum ? `, and the peak of the largest ${SPACE[run.space].perGpu ? "GPU" : "process"}` : ""}. Drag or click in the chart to choose a time`
  );
  return (
    <Card title="Largest lines" help={help} actions={<a href={link({ page: "source", by: "line" })}>All lines</a>}>
      <SpikeNotice />
      <RankingTable reply={reply} />
    </Card>
  );
}

function AboutFile(): JSX.Element | null {
  if (!embedded) return null;
  const { leftOut, sources } = embedded;
  return (
    <Card title="About this file" class="about">
      {(leftOut.length > 0 ? leftOut : ["Nothing was left out for size."]).map((sentence) => (
        <p>{sentence}</p>
      ))}
      <p>{sources.length > 0 ? `It embeds ${counted(sources.length, "source file")}:` : "It embeds no source file."}</p>
      <ul>
        {sources.map((file) => (
          <li>
            <a href={link({ page: "source", file, line: null })}>{file}</a>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function SummaryPage(): JSX.Element {
  const { peaks, space, usedGpu, ...run } = useRun();
  // Where the page follows the program, its top bar says this.
  const warnings = run.warnings.filter(({ code }) => embedded || code !== "still-running");
  const reply = useAnswer("summary");
  const summary = reply.answer;
  const isChosen = peaks.length > 0 && hasWindow(state.value);
  const showsHostLedger = !hasBlocks(space) || (isChosen && summary?.resident?.counted === true);
  return (
    <>
      <RunFacts />
      {summary?.death && <div class="notice alarm">{summary.death}</div>}
      {warnings.length > 0 && (
        <div class="notice warning warnings">
          {warnings.map(({ code, message, processCount }) => (
            <p>
              <strong>{code}</strong> <Prose text={message} />
              {processCount > 1 && ` (${counted(processCount, "process", "processes")})`}
            </p>
          ))}
        </div>
      )}
      {embedded && embedded.leftOut.length > 0 && (
        <div class="notice">This file leaves some detail out for size. The end of this page says what.</div>
      )}
      {isChosen ? <ChosenTiles summary={summary} /> : <Tiles summary={summary} />}
      {peaks.length > 0 && !run.lacks.includes("history") && (
        <Tracks class="card" readsHighest>
          {(scale) => <SpaceTrack scale={scale} height={184} hasAxis />}
        </Tracks>
      )}
      {showsHostLedger && <BriefHostLedger />}
      {isChosen && (
        <>
          <LargestLines />
          {summary && usedGpu && <BriefLedgers />}
          <h2 class="section">The whole run</h2>
        </>
      )}
      {summary && <Outliers summary={summary} />}
      {summary ? <Findings summary={summary} /> : <Pending reply={reply} />}
      {summary && <Spreads summary={summary} />}
      {!isChosen && state.value.stack !== "categories" && <CategoriesCard />}
      {!isChosen && summary && usedGpu && <BriefLedgers />}
      {!isChosen && peaks.length > 0 && <LargestLines />}
      {summary && (
        <>
          <Spaces summary={summary} />
          <Devices summary={summary} />
          <Processes summary={summary} />
          {!showsHostLedger && <BriefHostLedger />}
        </>
      )}
      <AboutFile />
    </>
  );
}
