import { group } from "d3-array";
import type { JSX } from "preact";
import { plainName } from "../../../../analysis/function-name.ts";
import { counted, formatBytes, formatCount, formatDuration, formatShare } from "../../../../analysis/units.ts";
import type { Lanes } from "../../../queries/lanes.ts";
import { colour, LETTER_PIXELS, pathsBy, rectangle } from "../../charts/scales.ts";
import { TimeArea, type TimeScale } from "../../charts/time-area.tsx";
import { Track } from "../../charts/track.tsx";
import { useAnswer } from "../../client.ts";
import { clipped, nameOf, processName, whereIs } from "../../names.ts";
import { More, Pending } from "../../parts/card.tsx";
import { hideTip, showTip } from "../../parts/tooltip.tsx";
import { useRun } from "../../run.ts";
import { go, NOTHING_PICKED, state } from "../../store.ts";
import type { TrackProps } from "./timeline.tsx";

interface Bar {
  row: number;
  startNs: number;
  endNs: number;
  colour: string;
  /** How solid it is drawn. */
  weight: number;
  text(): string;
  tip(): [title: string, ...lines: string[]];
  pick: { event: number } | { block: number };
}

const LEAST_PIXELS = 1.5;
const REACH_PIXELS = 4;

interface BarsProps {
  bars: Bar[];
  scale: TimeScale;
  rowHeight: number;
  rowCount: number;
  label: string;
  children?: JSX.Element[];
}

function Bars({ bars, scale, rowHeight, rowCount, label, children }: BarsProps): JSX.Element {
  const boxes = bars
    .filter(({ startNs, endNs }) => endNs >= scale.fromNs && startNs <= scale.toNs)
    .map((bar) => {
      const x = scale.x(bar.startNs);
      const width = scale.x(bar.endNs) - x;
      return { bar, x, y: bar.row * rowHeight + 4, width: Math.max(width > 6 ? width - 1 : width, LEAST_PIXELS) };
    });
  const at = (x: number, y: number): Bar | undefined => {
    const row = boxes.filter((box) => y >= box.y && y < box.y + rowHeight);
    const within = (reach: number) => row.findLast((box) => x >= box.x - reach && x <= box.x + box.width + reach);
    return (within(0) ?? within(REACH_PIXELS))?.bar;
  };
  const picked = boxes.find(({ bar: { pick } }) =>
    "event" in pick ? pick.event === state.value.event : pick.block === state.value.block,
  );
  const paths = pathsBy(
    boxes,
    ({ bar }) => `${bar.colour} ${bar.weight}`,
    ({ x, y, width }) => rectangle(x, y, width, rowHeight - 2),
  );
  return (
    <TimeArea
      scale={scale}
      height={rowCount * rowHeight + 6}
      label={label}
      zooms
      onPoint={(x, y, event) => (at(x, y) ? showTip(event, ...at(x, y)!.tip()) : hideTip())}
      onPick={(x, y) => {
        const bar = at(x, y);
        if (bar) go({ ...NOTHING_PICKED, ...bar.pick });
        return bar !== undefined;
      }}
    >
      {paths.map(([key, path]) => (
        <path d={path} style={{ fill: key.split(" ")[0], fillOpacity: key.split(" ")[1] }} />
      ))}
      {boxes.map(
        ({ bar, x, y, width }) =>
          width > 36 && (
            <text class="on-colour" x={x + 4} y={y + rowHeight / 2 + 3}>
              {clipped(bar.text(), Math.floor((width - 6) / LETTER_PIXELS))}
            </text>
          ),
      )}
      {picked && <rect class="outline" x={picked.x - 1} y={picked.y - 1} width={picked.width + 2} height={rowHeight} />}
      {children}
    </TimeArea>
  );
}

export function BlockTrack({ scale, zoom }: TrackProps): JSX.Element | null {
  const { space, originNs } = useRun();
  const { answer } = useAnswer("blockLane", { ...zoom, space, blame: state.value.blame, width: scale.width });
  if (!answer || answer.rowCount === 0) return null;
  const { blocks, count, rowCount } = answer;
  const bars = blocks.map(
    ({ block, row, startNs, endNs, bytes, band, place }): Bar => ({
      ...{ row, startNs, endNs, weight: 0.55, pick: { block } },
      colour: colour(band < 0 ? "series-rest" : band),
      text: () => `${formatBytes(bytes)}  ${nameOf(place)}`,
      tip: () => [
        `${formatBytes(bytes)} block`,
        `${nameOf(place)} ${whereIs(place)}`,
        `Live for ${formatDuration(endNs - startNs)}. Click for its stack.`,
      ],
    }),
  );
  return (
    <Track
      title="Large blocks"
      side={
        <p class="help">
          {blocks.length < count
            ? `The largest ${formatCount(blocks.length)} of ${formatCount(count)} in view`
            : `${counted(count, "block")} in view`}
        </p>
      }
      rows={() =>
        blocks.map(({ startNs, endNs, bytes, place }) => ({
          startNs: startNs - originNs,
          endNs: endNs - originNs,
          bytes,
          function: place.function,
          file: place.file,
          line: place.line,
        }))
      }
    >
      <Bars bars={bars} scale={scale} rowHeight={16} rowCount={rowCount} label="Large blocks" />
    </Track>
  );
}

const LANE_HEIGHT = 20;
/** The limit counts rows of a table, of which far fewer are in view than lanes. */
const LANES_PER_ROW = 4;

function EventGroup({
  title,
  lanes,
  labels,
  scale,
}: Pick<Lanes, "lanes" | "labels"> & { title: string; scale: TimeScale }): JSX.Element {
  const { originNs } = useRun();
  const bars = lanes.flatMap(({ marks }, row) =>
    marks.map(([startNs, endNs, label, event, count, busyShare]): Bar => {
      const { kind, name } = labels[label]!;
      const text = (): string => (kind === "kernel" ? plainName(name) : name);
      return {
        ...{ row, startNs, endNs, text, pick: { event } },
        colour: colour(`event-${kind}`),
        weight: busyShare > 0.5 ? 1 : 0.6,
        tip: () =>
          count === 1
            ? [text(), formatDuration(endNs - startNs)]
            : [
                counted(count, "event"),
                `The first: ${text()}`,
                `Busy for ${formatShare(busyShare)} of ${formatDuration(endNs - startNs)}. Zoom in to tell them apart.`,
              ],
      };
    }),
  );
  const rows = () =>
    lanes.flatMap(({ name: lane, marks }) =>
      marks.map(([startNs, endNs, label, , count]) => ({
        lane,
        name: labels[label]!.name,
        startNs: startNs - originNs,
        endNs: endNs - originNs,
        count,
      })),
    );
  return (
    <Track title={title} rows={rows} class="lanes">
      <Bars bars={bars} scale={scale} rowHeight={LANE_HEIGHT} rowCount={lanes.length} label={title}>
        {lanes.map(({ name }, row) => (
          <text class="tick end" x={-6} y={row * LANE_HEIGHT + 17}>
            {name}
          </text>
        ))}
      </Bars>
    </Track>
  );
}

export function EventTracks({ scale, zoom }: TrackProps): JSX.Element | null {
  const { processes, usedGpu } = useRun();
  const limit = LANES_PER_ROW * state.value.limit;
  const reply = useAnswer("lanes", { ...zoom, limit, width: scale.width });
  if (!reply.answer) return usedGpu ? <Pending reply={reply} /> : null;
  const { lanes, labels, laneCount } = reply.answer;
  const several = lanes.some(({ processId }) => processId !== lanes[0]!.processId);
  const nameOf = (id: number): string => processName(processes.find(({ processId }) => processId === id)!);
  const groups = group(lanes, (lane) => (several ? `${lane.group} · ${nameOf(lane.processId)}` : lane.group));
  return (
    <>
      {[...groups].map(([title, members]) => (
        <EventGroup key={title} title={title} lanes={members} labels={labels} scale={scale} />
      ))}
      {usedGpu && laneCount === 0 && (
        <p class="padded help">
          No GPU activity was recorded. <code>tidemark run --trace cuda</code> records calls, kernels and copies.
        </p>
      )}
      {laneCount > lanes.length && (
        <More show={() => go({ limit: 3 * state.value.limit })}> Show more of {formatCount(laneCount)} lanes</More>
      )}
    </>
  );
}
