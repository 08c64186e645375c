import type { JSX } from "preact";
import { counted, formatBytes, formatCount, formatDuration, formatShare } from "../../../../analysis/units.ts";
import { hasWindow } from "../../../metrics.ts";
import type { AddressMaps, Stretch } from "../../../queries/gpu.ts";
import { colour, LETTER_PIXELS, rectangle, useWidth } from "../../charts/scales.ts";
import { useAnswer } from "../../client.ts";
import { clipped, hex, nameOf, sourceOf, whereIs } from "../../names.ts";
import { Card, Empty, Facts, Legend, Pending } from "../../parts/card.tsx";
import { PlaceLink } from "../../parts/place.tsx";
import { tipFor } from "../../parts/tooltip.tsx";
import { capitalised, useRun } from "../../run.ts";
import { link, state } from "../../store.ts";
import { NoGpuData, ownerName } from "./common.tsx";

const ROWS = 12;
const ROW = 26;
const LEFT = 112;
const GAP_PIXELS = 10;

const fillOf = ({ kind, band }: Pick<Stretch, "kind" | "band">): string =>
  colour(kind === "hole" ? "raised" : band < 0 ? "series-rest" : band);

/** Lays the pages that are taken end to end, like lines of text. What lies between them shrinks to a mark. */
function Picture({ stretches }: { stretches: Stretch[] }): JSX.Element {
  const { originNs } = useRun();
  const [box, width] = useWidth();
  const across = Math.max(width - LEFT, 1);
  const gapCount = stretches.filter(({ kind }) => kind === "gap").length;
  const gapPixels = Math.min(GAP_PIXELS, (across * ROWS) / 5 / gapCount);
  const takenBytes = stretches.reduce((sum, { kind, bytes }) => sum + (kind === "gap" ? 0 : bytes), 0);
  const perByte = (across * ROWS - gapCount * gapPixels - 0.01) / takenBytes;
  const addresses: number[] = [];
  let reached = 0;
  const shapes = stretches.map((stretch) => {
    const { kind, address, bytes, place, count, allocatedNs } = stretch;
    const [start, end] = [reached, reached + (kind === "gap" ? gapPixels : bytes * perByte)];
    reached = end;
    const pieces = [];
    for (let row = Math.floor(start / across); row * across < end; row++) {
      const from = Math.max(start, row * across);
      addresses[row] ??= kind === "gap" ? address + bytes : address + Math.round((from - start) / perByte);
      pieces.push({ x: LEFT + from - row * across, y: row * ROW, width: Math.min(end, (row + 1) * across) - from });
    }
    const path = pieces.map(({ x, y, width: wide }) => rectangle(x, y, Math.max(wide - 1, 1), ROW - 4)).join("");
    const title =
      count > 1
        ? `${counted(count, "small block or hole", "small blocks and holes")}, ${formatBytes(bytes)}`
        : `${formatBytes(bytes)} ${kind}`;
    const tip = tipFor(
      title,
      hex(address),
      place && `${nameOf(place)} ${whereIs(place)}`,
      allocatedNs !== null && `Allocated at ${formatDuration(allocatedNs - originNs)}`,
    );
    const widest = pieces.toSorted((a, b) => b.width - a.width)[0];
    const label = `${formatBytes(bytes)}  ${place ? nameOf(place) : "free"}`;
    if (kind === "gap") {
      return (
        widest && (
          <g {...tip}>
            <path class="reach" d={path} />
            <path class="edge" d={`M${widest.x + widest.width / 2 + 1} ${widest.y + 5}l-3 ${ROW - 14}`} />
          </g>
        )
      );
    }
    return (
      <a href={place && link(sourceOf(place))} {...tip}>
        <path d={path} style={{ fill: fillOf(stretch), fillOpacity: kind === "hole" ? 1 : 0.6 }} />
        {widest && widest.width > 64 && (
          <text class={place ? "on-colour" : "tick"} x={widest.x + 5} y={widest.y + 15}>
            {clipped(label, Math.floor((widest.width - 8) / LETTER_PIXELS))}
          </text>
        )}
      </a>
    );
  });
  return (
    <div ref={box}>
      <svg class="chart" width={width} height={ROWS * ROW} aria-label="Address map">
        {width > LEFT && shapes}
        {addresses.map((address, row) => (
          <text class="tick end" x={LEFT - 8} y={row * ROW + 15}>
            {hex(address)}
          </text>
        ))}
      </svg>
    </div>
  );
}

function MapCard({ map, places }: { map: AddressMaps["maps"][number] } & Pick<AddressMaps, "places">): JSX.Element {
  const run = useRun();
  const { stretches, timeNs, blockCount, liveBytes, holeBytes, largestHoleBytes, fragmentation } = map;
  const bands = [...new Set(stretches.flatMap(({ kind, band }) => (kind === "block" ? band : [])))].sort(
    (a, b) => (a >>> 0) - (b >>> 0),
  );
  const items = bands.map((band) => ({
    colour: fillOf({ kind: "block", band }),
    label: band < 0 ? "Other lines" : <PlaceLink place={places[band]!} />,
  }));
  return (
    <Card
      title={[`${capitalised(run.space)} memory`, ownerName(run, map)].filter(Boolean).join(" of ")}
      help={`At ${hasWindow(state.value) ? "" : "its peak, "}${formatDuration(timeNs - run.originNs)}. Slashes stand for addresses that are not in use`}
      rows={() =>
        stretches.map(({ kind, address, bytes, count, place }) => ({
          kind,
          address: hex(address),
          bytes,
          count,
          function: place?.function,
          file: place?.file,
          line: place?.line,
        }))
      }
    >
      <Facts
        facts={[
          ["Live", formatBytes(liveBytes)],
          ["Blocks", formatCount(blockCount)],
          ["In holes", formatBytes(holeBytes)],
          ["Largest hole", formatBytes(largestHoleBytes)],
          ["Fragmentation", formatShare(fragmentation)],
        ]}
      />
      <div class="padded">
        <Picture stretches={stretches} />
        <Legend
          items={[
            ...items,
            { colour: colour("raised"), label: "Holes: free, in a 2 MiB page that a block keeps taken" },
          ]}
        />
      </div>
    </Card>
  );
}

export const MAPPED_SPACES = ["device", "pinned", "managed"];

function Maps(): JSX.Element {
  const { at, from, to, blame } = state.value;
  const { space } = useRun();
  const reply = useAnswer("addressMaps", { space, at, from, to, blame });
  if (!reply.answer) return <Pending reply={reply} />;
  const { maps, places } = reply.answer;
  if (maps.length > 0)
    return (
      <>
        {maps.map((map) => (
          <MapCard map={map} places={places} />
        ))}
      </>
    );
  return (
    <Card title="Address map">
      <Empty title={`No block of ${space} with an address was live then`} remedy="Choose another time above." />
    </Card>
  );
}

export function AddressMapPage(): JSX.Element {
  return MAPPED_SPACES.includes(useRun().space) ? <Maps /> : <NoGpuData title="Address map" />;
}
