import { setTimeout } from "node:timers/promises";
import type { Loader } from "../viewer/datasets/loader.ts";
import { QUERIES, type QueryName } from "../viewer/queries/index.ts";
import { readState, type State } from "../viewer/state.ts";

const HEAD_START_MS = 2000;
const TABLES_METRICS = ["atPeakBytes", "bytes", "count", "leakedBytes"];

/** Asks what the pages ask first, in the order in which a reader reaches them, so that each is ready by then. */
export async function warmUp(loader: Loader): Promise<void> {
  // Reading a million stacks would hold up the first page of a browser that is just opening.
  await setTimeout(HEAD_START_MS);
  const initial = { ...readState(""), metric: "atPeakBytes" };
  const data = loader.dataFor(initial);
  // A failure is kept, and shown when the page asks for the same thing.
  const ask = (name: QueryName, state: Partial<State> = {}): Promise<unknown> =>
    QUERIES[name](data, { ...initial, ...state }).catch(() => {});
  const { peaks } = await data.load("outline");
  for (const name of ["summary", "findings"] as const) await ask(name);
  for (const { space } of peaks)
    for (const name of ["stacked", "flame", "ranking"] as const) await ask(name, { space });
  await ask("lanes");
  // A file's margin sums the whole tree, once for each metric.
  for (const { space } of peaks)
    for (const metric of TABLES_METRICS)
      for (const name of ["ranking", "margin"] as const) await ask(name, { space, metric });
}
