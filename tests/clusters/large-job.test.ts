import { join } from "node:path";
import { expect, test } from "vitest";
import { copyOverHosts } from "../../bench/captures.ts";
import { ask } from "../analysis/ask.ts";
import { compile, record, scratch, tidemarkJson } from "../support/index.ts";

const HOSTS = 40;

test("a job too large for its sites to be stored has the sums of its ranks", async () => {
  const program = compile("bench/workloads/many_stacks.c");
  const { profile: rank } = record([program, "1", "20000", "2"], { env: { PMI_RANK: "0" } });
  const job = join(scratch(), "job.tidemark");
  copyOverHosts(rank, 1, HOSTS, job);

  const lines = (profile: string, times: number) =>
    tidemarkJson(["top", profile, "--by", "line", "--sort", "count"]).map(({ line, count, bytes, atPeakBytes }) => ({
      ...{ line, atPeakBytes },
      ...{ count: times * count, bytes: times * bytes },
    }));
  expect(lines(job, 1)).toEqual(lines(rank, HOSTS));
  const [one, all] = [rank, job].map((profile) => tidemarkJson(["report", profile]).spaces.heap);
  expect(all).toMatchObject({ count: HOSTS * one.count, peakBytes: one.peakBytes });

  const sql = "SELECT table_type AS type FROM information_schema.tables WHERE table_name = 'selected_sites'";
  const kind = (profile: string) => ask(profile, {}, ({ database }) => database.rows(sql));
  expect([await kind(rank), await kind(job)]).toEqual([[{ type: "LOCAL TEMPORARY" }], [{ type: "VIEW" }]]);
});
