import { compile, tidemarkJson } from "../../support/index.ts";

export const program = (name: string, flags: string[] = []) =>
  compile(`tests/collectors/scan/programs/${name}`, ["-fno-builtin", ...flags]);

export const report = (profile: string) => tidemarkJson(["report", profile]);

/** By function, [lost blocks, lost bytes, indirectly lost bytes]. */
export function losses(profile: string, ...flags: string[]): Record<string, number[]> {
  const rows = tidemarkJson(["top", profile, "--by", "function", "--blame", "caller", "--limit", "0", ...flags]);
  return Object.fromEntries(rows.map((row) => [row.function, [row.lostCount, row.lostBytes, row.indirectlyLostBytes]]));
}

export function held(profile: string, ...flags: string[]): Record<string, number> {
  const rows = tidemarkJson(["top", profile, "--by", "holder", "--limit", "0", ...flags]);
  return Object.fromEntries(rows.map(({ holder, bytes }) => [holder, bytes]));
}

export const scans = (profile: string) =>
  tidemarkJson(["query", profile, "SELECT cause, outcome FROM scans ORDER BY time_ns"]).map(
    ({ cause, outcome }) => `${cause} ${outcome}`,
  );
