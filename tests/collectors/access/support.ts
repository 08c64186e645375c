import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "vitest";
import { findAll } from "../../../src/analysis/findings/index.ts";
import { plainName } from "../../../src/analysis/function-name.ts";
import { activity } from "../../../src/analysis/gpu/activity.ts";
import { Selection } from "../../../src/analysis/selection.ts";
import { topTable } from "../../../src/analysis/top.ts";
import { warnings } from "../../../src/analysis/warnings.ts";
import { openProfile } from "../../../src/capture/finish/open-profile.ts";
import { quiet } from "../../profile/stored.ts";
import { ROOT } from "../../support/index.ts";
import { gpuProfile } from "../cuda/fixtures.ts";
import type { ScenarioName } from "../cuda/scenarios.ts";

export const MiB = 1 << 20;

const opened = new Map<ScenarioName, ReturnType<typeof open>>();

afterAll(async () => {
  for (const run of opened.values()) (await run).close();
});

async function open(name: ScenarioName) {
  const folder = await gpuProfile(name);
  const profile = await openProfile(folder, quiet);
  const selection = await Selection.create(profile);
  const bare = (row) => ({ ...row, function: plainName(row.function ?? ""), kernel: plainName(row.kernel ?? "") });
  const rows = async (by) => (await topTable(selection, { by, limit: 0 })).rows.map(bare);
  return {
    folder,
    selection,
    rows,
    /** By the function that allocated. */
    byFunction: async (by) => Object.fromEntries((await rows(by)).map((row) => [row.function, row])),
    findings: async () => (await findAll(selection)).map(bare).filter(({ rule }) => rule !== "leak"),
    warnings: async () => (await warnings(selection)).filter(({ code }) => code !== "access-distorted"),
    activity: () => activity(selection, true),
    close() {
      selection.close();
      profile.close();
    },
  };
}

export function recorded(name: ScenarioName) {
  if (!opened.has(name)) opened.set(name, open(name));
  return opened.get(name)!;
}

export const pairs = (findings) => findings.map((finding) => `${finding.rule} ${finding.function}`).sort();

export function lineOf(program: string, text: string): number {
  const lines = readFileSync(join(ROOT, "tests/collectors/access/programs", program), "utf8").split("\n");
  return lines.findIndex((line) => line.includes(text)) + 1;
}
