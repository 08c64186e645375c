import { number, text, typed } from "../profile/typed-sql.ts";
import { hasCode } from "../profile/warning-rows.ts";
import type { Scope } from "./selection.ts";
import type { Warning } from "./warnings.ts";

const STARTED = { rank: number(), host: text("min(host)"), rankCount: number("max(max(rank_count)) OVER ()").orNull };

/** Each rank that `run` started has a row, whatever the filters. A reduced profile keeps only a few of them. */
export async function missingRanks({ database }: Scope): Promise<Warning[]> {
  const started = await database.select(typed`
    SELECT ${STARTED} FROM runs
    WHERE rank IS NOT NULL AND NOT EXISTS (FROM warnings WHERE ${hasCode("reduced")}) GROUP BY rank ORDER BY rank`);
  if (started.length === 0) return [];
  const { rank: lowest, host, rankCount } = started[0]!;
  const end = started.at(-1)!.rank + 1;
  const from = rankCount === null ? lowest : 0;
  const expected = Math.max(end, rankCount ?? 0) - from;
  const count = expected - started.length;
  if (count === 0) return [];
  // People also give each rank or each node a profile of its own, or profile just one rank.
  const isShare = end - lowest === started.length && expected % started.length === 0;
  if (isShare && started.every((each) => each.host === host)) {
    const message = `the profile holds ${started.length} of the job's ${expected} ranks; for all, run each with the same -o, in a folder that all nodes share`;
    return [{ code: "ranks-elsewhere", message, processCount: 0 }];
  }
  const gap = started.findIndex(({ rank }, index) => rank !== from + index);
  const first = from + (gap < 0 ? started.length : gap);
  const who = count === 1 ? `rank ${first}` : `rank ${first} and ${count - 1} more`;
  const message = `nothing was recorded of ${who}: it did not start, or died before its first copy from --scratch`;
  return [{ code: "ranks-missing", message, processCount: 0 }];
}
