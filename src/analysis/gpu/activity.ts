import type { Selection } from "../selection.ts";
import { inScope, recorded } from "./scope.ts";

const TRANSFERS = {
  h2d: ["copy", "h2d"],
  d2h: ["copy", "d2h"],
  d2d: ["copy", "d2d"],
  p2p: ["copy", "p2p"],
  managedH2d: ["managed", "h2d"],
  managedD2h: ["managed", "d2h"],
} as const;

/** Null where a GPU was used and its activity was not recorded. */
type Figures = Record<"count" | "bytes" | "timeNs", number | null>;

/** The GPU's work over the whole run, whatever the rolling window dropped. */
export interface Activity {
  transfers: Record<keyof typeof TRANSFERS, Figures>;
  kernels: Omit<Figures, "bytes">;
  memsets: Omit<Figures, "timeNs">;
}

type Total = Record<keyof Figures, number> & { kind: string; name: string | null };

export async function activity(selection: Selection, usesGpu: boolean): Promise<Activity> {
  const { timeline } = await recorded(selection);
  const totals = timeline ? await totalsByKind(selection) : [];
  const none = usesGpu && !timeline ? null : 0;
  const figures = (kind: string, name: string | null = null): Figures => {
    const total = totals.find((each) => each.kind === kind && each.name === name);
    return { count: total?.count ?? none, bytes: total?.bytes ?? none, timeNs: total?.timeNs ?? none };
  };
  const transfers = Object.entries(TRANSFERS).map(([key, [kind, name]]) => [key, figures(kind, name)]);
  const { bytes: _bytes, ...kernels } = figures("kernel");
  const { timeNs: _timeNs, ...memsets } = figures("memset");
  return { transfers: Object.fromEntries(transfers), kernels, memsets };
}

function totalsByKind(selection: Selection): Promise<Total[]> {
  return selection.database.rows(`
    SELECT kind, if(kind IN ('copy', 'managed'), name, NULL) AS name, sum(count) AS count, sum(bytes) AS bytes,
      sum(time_ns) AS "timeNs"
    FROM ${inScope(selection, "gpu_totals")} GROUP BY 1, 2`);
}
