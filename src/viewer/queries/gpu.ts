import type { Events } from "../datasets/events.ts";
import type { Series } from "../datasets/outline.ts";
import type { Pool } from "../datasets/pools.ts";
import type { State } from "../state.ts";
import { type Data, firstAbove } from "./data.ts";
import { type Points, visiblePoints, zoomOf } from "./over-time.ts";
import { type Window, windowOf } from "./weights.ts";

/** A series at the end of a chosen time, and its highest in it. Null where the pool's owner does not tell. */
type Level = Record<"last" | "most", number | null>;
export type ShownPool = Omit<Pool, "reserved" | "used"> &
  Record<"reserved" | "used", Points> & { during?: Record<"reserved" | "used", Level> };

function levelIn({ timeNs, values }: Series, { fromNs, toNs }: Window): Level {
  if (values.length === 0) return { last: null, most: null };
  const held = values.subarray(Math.max(firstAbove(timeNs, fromNs ?? -1) - 1, 0), firstAbove(timeNs, toNs));
  return { last: held.at(-1) ?? 0, most: held.reduce((a, b) => Math.max(a, b), 0) };
}

export async function pools(data: Data, state: State): Promise<ShownPool[]> {
  const outline = await data.load("outline");
  const [span, window] = [zoomOf(outline, state), windowOf(outline, state)];
  return (await data.load("pools")).map((pool) => ({
    ...pool,
    reserved: visiblePoints(pool.reserved, span, state.width),
    used: visiblePoints(pool.used, span, state.width),
    during: window && { reserved: levelIn(pool.reserved, window), used: levelIn(pool.used, window) },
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
