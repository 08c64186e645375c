import type { Selection } from "../../analysis/selection.ts";
import { TABLE_VIEWS, type ViewName } from "../../analysis/views/index.ts";
import { MOST_ROWS } from "./dataset.ts";

type Answers<Name extends ViewName> = { [Each in Name]: Awaited<ReturnType<(typeof TABLE_VIEWS)[Each]["answer"]>> };

/** The tables of some of the GPU's views, by name. */
export async function loadViews<Name extends ViewName>(selection: Selection, names: Name[]): Promise<Answers<Name>> {
  const answers = [];
  for (const by of names)
    answers.push([by, await TABLE_VIEWS[by].answer(selection, { space: "device", limit: MOST_ROWS })]);
  return Object.fromEntries(answers);
}
