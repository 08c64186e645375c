import { LIVE } from "../pools/largest-free.ts";
import type { Place } from "../sites.ts";
import { counted, formatBytes, MiB } from "../units.ts";
import type { Finding, Rule } from "./finding.ts";
import { growth } from "./growth.ts";

type Survivors = Place & Record<"bytes" | "steps" | "allSteps", number>;

/** The lines whose blocks at a late peak come from most of the steps before it. A bounded history holds only the last few. */
const SURVIVORS = `
  WITH peaks AS (
    SELECT p.*, peak_ns AS time_ns, all_steps FROM pools p
    JOIN (SELECT process_id, max(step) AS all_steps FROM training_phases GROUP BY ALL) USING (process_id)
    SEMI JOIN selected_processes USING (process_id)
  ), born AS (
    SELECT b.*, step, peak_bytes, all_steps
    FROM (SELECT b.*, peak_bytes, all_steps FROM pool_blocks b JOIN peaks m USING (process_id, device, owner) WHERE ${LIVE("b")}) b
    ASOF JOIN training_phases t ON b.process_id = t.process_id AND b.start_ns >= t.start_ns WHERE step NOTNULL
  ), lines AS (
    SELECT line_id, min(function) AS function, min(file) AS file, min(line) AS line, min(module) AS module,
      sum(b.bytes) FILTER (step < last_step) AS bytes, count(DISTINCT step) FILTER (step < last_step) AS steps,
      any_value(all_steps) AS "allSteps", any_value(peak_bytes) AS peak_bytes
    FROM (SELECT *, max(step) OVER (PARTITION BY process_id, device, owner) AS last_step FROM born) b
    JOIN selected_sites s USING (process_id, site) JOIN locations l ON l.location = s.user_location
    GROUP BY process_id, b.device, line_id)
  SELECT * EXCLUDE (line_id, peak_bytes) FROM lines
  WHERE steps >= greatest(4, ("allSteps" - 1) * 0.75) AND bytes >= greatest(${MiB}, peak_bytes / 100)
  QUALIFY row_number() OVER (PARTITION BY line_id ORDER BY bytes DESC) = 1 ORDER BY bytes DESC LIMIT 10`;

/** Growth by steps, which a slow start cannot hide, and then that by time at other lines. */
export const growthWithTraining: Rule = async (selection) => {
  const lines = selection.spaces.includes("pool") ? await selection.database.rows<Survivors>(SURVIVORS) : [];
  const byStep = lines.map(
    ({ bytes, steps, allSteps, ...place }): Finding => ({
      rule: "growth",
      space: "pool",
      ...place,
      evidence: `At the peak, blocks from ${steps} earlier steps were still held: ${formatBytes(bytes)}, or ${formatBytes(bytes / steps)} more with each of the ${counted(allSteps, "step")}.`,
      advice:
        "A longer run needs more. Keep numbers (.item()) or copies on the host (.cpu()) instead, detach what is carried into the next step, or bound the list that keeps them.",
      savingBytes: bytes,
      savingNs: null,
      estimated: false,
    }),
  );
  const isNew = (finding: Finding): boolean =>
    !byStep.some((other) =>
      (["space", "function", "file", "line"] as const).every((key) => other[key] === finding[key]),
    );
  return [...byStep, ...(await growth(selection)).filter(isNew)];
};
