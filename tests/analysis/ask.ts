import type { SelectionOptions } from "../../src/analysis/selection.ts";
import { Selection } from "../../src/analysis/selection.ts";
import { summarise } from "../../src/analysis/summary.ts";
import { hostLevels } from "../../src/analysis/timeline.ts";
import { topTable } from "../../src/analysis/top.ts";
import type { TopQuestion } from "../../src/analysis/top-question.ts";
import { openProfile } from "../../src/capture/finish/open-profile.ts";
import { quiet } from "../profile/stored.ts";

export async function ask<T>(
  folder: string,
  options: SelectionOptions,
  question: (selection: Selection) => Promise<T>,
) {
  const profile = await openProfile(folder, quiet);
  try {
    const selection = await Selection.create(profile, options);
    return await question(selection).finally(() => selection.close());
  } finally {
    profile.close();
  }
}

// biome-ignore lint/suspicious/noExplicitAny: tests assert on the shape themselves
export function top(folder: string, options: Partial<TopQuestion> & SelectionOptions = {}): Promise<any[]> {
  return ask(
    folder,
    options,
    async (selection) => (await topTable(selection, { by: "line", limit: 0, ...options })).rows,
  );
}

export function summary(folder: string, options: SelectionOptions = {}) {
  return ask(folder, options, async (selection) => summarise(selection, await hostLevels(selection)));
}

/** Each finding as "rule function". */
export async function found(folder: string, options: SelectionOptions = {}): Promise<string[]> {
  return (await summary(folder, options)).findings.map((finding) => `${finding.rule} ${finding.function}`);
}

/** One metric by function name. */
export function column(rows: Record<string, unknown>[], metric: string, key = "function") {
  return Object.fromEntries(rows.map((row) => [row[key], row[metric]]));
}
