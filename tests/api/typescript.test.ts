import { beforeAll, expect, test } from "vitest";
import { open, TidemarkError } from "../../src/api/index.ts";
import { PEAK_AFTER, PEAK_BEFORE, recordVersions } from "../analysis/compare/versions.ts";
import { scratch, tidemarkJson } from "../support/index.ts";

let paths: { before: string; after: string };
beforeAll(() => {
  paths = recordVersions();
});

test("calls that run at once give what the commands print, even if the profile is closed meanwhile", async () => {
  const [before, after] = await Promise.all([open(paths.before), open(paths.after)]);
  const answers = Promise.all([
    after.report(),
    after.top({ by: "function", sort: "count", limit: 2 }),
    after.diff(before),
    after.check(["heap.count=+1%"], { baseline: before }),
    after.query("SELECT peak_bytes FROM peaks"),
    before.query("SELECT sum(at_peak_bytes) AS peak FROM site_lines"),
    after.query("SELECT 1 AS one"),
  ]);
  await Promise.all([before.close(), after.close(), after.close()]);
  expect(await answers).toEqual([
    tidemarkJson(["report", paths.after]),
    tidemarkJson(["top", paths.after, "--by", "function", "--sort", "count", "--limit", "2"]),
    tidemarkJson(["diff", paths.before, paths.after]),
    expect.objectContaining({ passed: false, results: [expect.objectContaining({ value: 504, limit: 306 })] }),
    [{ peak_bytes: PEAK_AFTER }],
    [{ peak: PEAK_BEFORE }],
    [{ one: 1 }],
  ]);
  await expect(after.report()).rejects.toThrow(/closed/);
});

test("every mistake is a TidemarkError", async () => {
  const profile = await open(paths.after);
  for (const mistake of [
    () => open(scratch()),
    () => profile.query("SELEC"),
    () => profile.top({ sort: "nothing" }),
    () => profile.top({ blame: "me" }),
    () => profile.top({ limit: 1.5 }),
    () => profile.report({ rank: 3 }),
    () => profile.check([]),
    () => profile.diff(paths.before),
  ]) {
    await expect(mistake()).rejects.toBeInstanceOf(TidemarkError);
  }
  await profile.close();
});
