import type { Loader } from "../viewer/datasets/loader.ts";
import { QUERIES, type QueryName } from "../viewer/queries/index.ts";
import { readState, type State } from "../viewer/state.ts";

/** Asks what the pages ask first, in the order in which a reader reaches them, so that each is ready by then. */
export async function warmUp(loader: Loader): Promise<void> {
  const initial = { ...readState(""), metric: "atPeakBytes" };
  const data = loader.dataFor(initial);
  // A failure is kept, and shown when the page asks for the same thing.
  const ask = (name: QueryName, state: Partial<State> = {}): Promise<unknown> =>
    QUERIES[name](data, { ...initial, ...state }).catch(() => {});
  const { peaks } = await data.load("outline");
  for (const { space } of peaks)
    for (const name of ["stacked", "flame", "ranking"] as const) await ask(name, { space });
  for (const name of ["summary", "lanes", "findings"] as const) await ask(name);
}
