import { type AddressMap, type Extent, layOut } from "../../analysis/gpu/address-map.ts";
import type { Events } from "../datasets/events.ts";
import type { Pool } from "../datasets/pools.ts";
import type { State } from "../state.ts";
import { type Data, firstAbove } from "./data.ts";
import { bandsOf, type Points, visiblePoints, zoomOf } from "./over-time.ts";
import type { Frame } from "./tree.ts";
import { windowOf } from "./weights.ts";

/** `count` is above 1 for neighbours that are too small to draw apart. `band` is as in the stacked chart, or -1. */
export type Stretch = Pick<Extent, "kind" | "address" | "bytes" | "allocatedNs"> & {
  place?: Frame;
  band: number;
  count: number;
};

export interface AddressMaps {
  maps: (Omit<AddressMap, "extents"> & { timeNs: number; blockCount: number; stretches: Stretch[] })[];
  /** The lines that have a band. */
  places: Frame[];
}

const MOST_STRETCHES = 3000;

/** At the chosen time, or else each at its own peak. */
export async function addressMaps(data: Data, state: State): Promise<AddressMaps> {
  const outline = await data.load("outline");
  const tree = await data.load("tree");
  const { bandOf, places } = await bandsOf(data, state);
  const maps = (await data.load("placements", state.space)).flatMap(({ processId, device, columns, ...owner }) => {
    const timeNs = windowOf(outline, state)?.toNs ?? owner.peakNs;
    const { host, pid, rank } = outline.processes.find((process) => process.processId === processId)!;
    const blocks: Parameters<typeof layOut>[0] = [];
    for (let index = 0; index < columns.address.length && timeNs <= owner.endNs; index++) {
      if (columns.startNs[index]! > timeNs || columns.endNs[index]! <= timeNs) continue;
      const block = {
        address: columns.address[index]!,
        bytes: columns.bytes[index]!,
        allocatedNs: columns.startNs[index]!,
      };
      const place = tree.places[owner[state.blame][index]!]!;
      blocks.push({
        ...place,
        ...block,
        processId,
        host,
        pid,
        rank,
        device,
        kind: "block",
        allocationId: index,
        inPages: columns.inPages[index] === 1,
      });
    }
    if (blocks.length === 0) return [];
    const { extents, ...map } = layOut(blocks);
    const stretches = extents.map(({ kind, address, bytes, allocatedNs, allocationId }): Stretch => {
      const place = allocationId === null ? undefined : tree.places[owner[state.blame][allocationId]!];
      const band = place && bandOf[place.lineId]! < places.length ? bandOf[place.lineId]! : -1;
      return { kind, address, bytes, allocatedNs, place, band, count: 1 };
    });
    const leastBytes = stretches.length > MOST_STRETCHES ? (map.liveBytes + map.holeBytes) / MOST_STRETCHES : 0;
    return { ...map, timeNs, blockCount: blocks.length, stretches: joinSmall(stretches, leastBytes) };
  });
  return { maps, places };
}

/** Joins small neighbours. A stretch of blocks and holes together looks like its largest part. */
function joinSmall(stretches: Stretch[], leastBytes: number): Stretch[] {
  const joined: Stretch[] = [];
  let largest = 0;
  for (const next of stretches) {
    const last = joined.at(-1);
    if (!last || last.kind === "gap" || next.kind === "gap" || Math.max(last.bytes, next.bytes) >= leastBytes) {
      joined.push({ ...next });
      largest = next.bytes;
      continue;
    }
    Object.assign(last, next.bytes > largest && next, {
      address: last.address,
      bytes: last.bytes + next.bytes,
      count: last.count + 1,
    });
    largest = Math.max(largest, next.bytes);
  }
  return joined;
}

export async function pools(
  data: Data,
  state: State,
): Promise<(Omit<Pool, "reserved" | "used"> & Record<"reserved" | "used", Points>)[]> {
  const span = zoomOf(await data.load("outline"), state);
  return (await data.load("pools")).map((pool) => ({
    ...pool,
    reserved: visiblePoints(pool.reserved, span, state.width),
    used: visiblePoints(pool.used, span, state.width),
  }));
}

export type EventSum = Events["labels"][number] & { count: number; bytes: number; timeNs: number };

/** The events that began in the chosen interval, or up to the chosen moment, by name. Longest first. */
export async function eventSums(data: Data, state: State): Promise<EventSum[]> {
  const chosen = windowOf(await data.load("outline"), state);
  const { lanes, labels, label, startNs, endNs, bytes } = await data.load("events");
  const sums = new Map<string, EventSum>();
  const sumOf = labels.map((each) => {
    const key = `${each.kind} ${each.name}`;
    return sums.get(key) ?? sums.set(key, { ...each, count: 0, bytes: 0, timeNs: 0 }).get(key)!;
  });
  for (const lane of lanes) {
    const end = firstAbove(startNs, chosen?.toNs ?? Infinity, lane.first, lane.end);
    for (let event = firstAbove(startNs, chosen?.fromNs ?? -Infinity, lane.first, end); event < end; event++) {
      const sum = sumOf[label[event]!]!;
      sum.count++;
      sum.bytes += bytes[event]!;
      sum.timeNs += endNs[event]! - startNs[event]!;
    }
  }
  return [...sums.values()].filter(({ count }) => count > 0).sort((a, b) => b.timeNs - a.timeNs);
}
