/** Who kept the live blocks at a scan. */
import { group, range, sum } from "d3-array";
import type { Space } from "../../profile/spaces.ts";
import { sqlList, sqlText } from "../../profile/sql.ts";
import { EXIT_CAUSES, HOST_SCANS } from "../../profile/tables/scans.ts";
import { byName, flag, number, type Result, selectList, text, typed } from "../../profile/typed-sql.ts";
import type { Blame } from "../blame/blame.ts";
import { classifier, isUsers } from "../blame/ownership.ts";
import type { LocationIndex } from "../call-tree.ts";
import { plainName } from "../function-name.ts";
import { placeColumns } from "../place.ts";
import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";

export interface HolderQuery {
  space: Space;
  blame?: Blame;
  /** Takes the scan that is nearest to this time. */
  timeNs?: number;
  /** SQL that narrows the sites `s`, whose blamed location is `l`. */
  where?: string;
  /** Gives only this many of the largest. Python has holders by the ten thousand. */
  limit?: number;
}

/** The place is that of the line that allocated most of its blocks. */
export interface Holder extends Place {
  holder: string;
  /** The parts of `holder`, from the root down. */
  path: string[];
  kind: string;
  bytes: number;
  count: number;
  /** Of all that was held. */
  share: number;
  /** The latest of the scans that it comes from. */
  timeNs: number;
}

/**
 * The scan that tells of a failed process's last refusal. One follows a refusal at once, but is left out where the
 * pool holds within a quarter of what it held at the one before.
 */
const FATAL_SCANS = `
  SELECT process_id, max(scan) AS fatal_scan FROM (
    SELECT process_id, time_ns AS refused_ns, used_bytes, arg_max(used_bytes, time_ns) OVER (PARTITION BY process_id) AS last_bytes
    FROM pool_failures)
  JOIN scans USING (process_id) JOIN selected_processes USING (process_id)
  WHERE exit_code IS DISTINCT FROM 0 AND ending NOT IN ('running', 'detached') AND cause = 'pool'
    AND time_ns - refused_ns BETWEEN 0 AND 1e9 AND abs(last_bytes - used_bytes) <= used_bytes / 4
  GROUP BY process_id`;

const POOL_SCANS = `(
  SELECT process_id, scan, cause, outcome, time_ns, fatal_scan, sum(b.bytes) AS live_bytes
  FROM scans JOIN holders USING (process_id, scan) LEFT JOIN (${FATAL_SCANS}) USING (process_id)
  JOIN held_blocks b USING (process_id, holder) JOIN sites USING (process_id, site) WHERE space = 'pool' GROUP BY ALL)`;

/** What atexit functions release lingers as garbage, so they must have added much for the scan after them to be the better. */
const SEEN_BYTES = "live_bytes * if(cause = 'before-atexit', 1.25, 1)";

/** Without a time: a running process's latest scan, the one at the refusal that ended a process, or else the one that saw most. */
function chosenScans(space: Space, timeNs: number | undefined): string {
  const fatalFirst = space === "pool" ? "scan = fatal_scan DESC NULLS LAST, " : "";
  const order =
    timeNs === undefined ? `${fatalFirst}if(ending = 'running', 0, -${SEEN_BYTES})` : `abs(time_ns - ${timeNs})`;
  return `(
    SELECT process_id, scan, cause, time_ns FROM ${space === "pool" ? POOL_SCANS : HOST_SCANS}
    JOIN selected_processes USING (process_id) WHERE outcome = 'complete'
    QUALIFY row_number() OVER (PARTITION BY process_id ORDER BY ${order}, scan DESC) = 1)`;
}

/** How earlier collectors stored what is now `model.parameters()`. */
const IN_MODULES = /(\._modules\[\])+\._(parameters|buffers)\[\]/;

const HELD_AT = placeColumns((name) => `l.${name}`);
const HELD = {
  root: text("coalesce(n.variable, h.name)"),
  fields: text(`regexp_replace(coalesce(n.fields, h.fields), '${IN_MODULES.source}', '.\\2()')`),
  kind: text("h.kind"),
  /** Of locals: the location in their frame. */
  frame: number("hb.user_location").orNull,
  ...HELD_AT,
  /** The stacks of the frame and of the site, where most bytes are. */
  holderStack: number("arg_max(h.stack_id, (b.bytes, s.site, h.holder))").orNull,
  siteStack: number("arg_max(s.stack_id, (b.bytes, s.site, h.holder))"),
  bytes: number("sum(b.bytes)"),
  count: number("sum(b.count)"),
  timeNs: number("max(c.time_ns)"),
  isAtExit: flag(`bool_or(c.cause IN ${sqlList(EXIT_CAUSES)})`),
  total: number("sum(sum(b.bytes)) OVER ()"),
};
type Held = Result<typeof HELD>;

/**
 * Inlined functions share one frame. Of the user's among them, the owner is the innermost that was already running when
 * the blocks were allocated: one that was called later only borrows them.
 */
function ownerOfLocals({ tree, options }: Selection, frame: LocationIndex, held: Held): string {
  const { locations, frameEnds } = tree;
  if (frameEnds[frame] === frame + 1) return locations[frame]!.function;
  const classify = classifier(options);
  const inlined = range(frame, frameEnds[frame]!).filter(
    (at) => at === frame || isUsers(classify(locations[at]!).rank),
  );
  const outermostFirst = (stackId: number) =>
    tree
      .path(tree.nodeOf(stackId))
      .map((at) => locations[at]!)
      .reverse();
  const [running, allocating] = [outermostFirst(held.holderStack!), outermostFirst(held.siteStack)];
  const common = running.filter(
    ({ functionId }, depth) =>
      functionId === allocating[depth]?.functionId &&
      running.slice(0, depth).every(({ lineId }, outer) => lineId === allocating[outer]!.lineId),
  );
  // Compilers merge a function's calls of exit into one, whose debug data names any of the inlined callers.
  const owner = held.isAtExit ? undefined : inlined.find((at) => common.includes(locations[at]!));
  return locations[owner ?? inlined.at(-1)!]!.function;
}

function pathOf(selection: Selection, held: Held): string[] {
  const { root, fields, frame } = held;
  if (frame !== null) return [`the locals of ${plainName(ownerOfLocals(selection, frame, held))}`];
  return [root, ...fields.split(/(?=[.%[]|->)/).filter(Boolean)];
}

/** Largest first. Each block counts once, and holders of one name in several processes are summed. */
export async function holders(
  selection: Selection,
  { space, blame = "user", timeNs, where = "true", limit }: HolderQuery,
): Promise<Holder[]> {
  const lines = `
    SELECT ${selectList(HELD)} FROM holders h JOIN ${chosenScans(space, timeNs)} c USING (process_id, scan)
    JOIN held_blocks b USING (process_id, holder)
    JOIN selected_sites s USING (process_id, site) JOIN locations l ON l.location = s.${blame}_location
    LEFT JOIN chain_names n ON n.module_id = h.module_id AND n.chain = h.chain
    LEFT JOIN blame hb ON hb.stack_id = h.stack_id AND NOT hb.on_gpu
    WHERE s.space = ${sqlText(space)} AND ${where} GROUP BY 1, 2, 3, 4, ${Object.values(HELD_AT).map(({ sql }) => sql)}`;
  // The locals of several frames may yet turn out to be one holder.
  const largest = `WHERE frame NOTNULL OR root || fields IN (
    SELECT root || fields FROM lines WHERE frame ISNULL GROUP BY 1 ORDER BY sum(bytes) DESC, sum(count) DESC, 1 LIMIT ${limit})`;
  const held = await selection.database.select(typed`
    WITH lines AS MATERIALIZED (${lines}) SELECT ${byName(HELD)} FROM lines ${limit ? largest : ""}
    ORDER BY bytes DESC, root, fields, file, line, function`);
  const total = held[0]?.total ?? 0;
  const rows = Array.from(
    group(held, (row) => pathOf(selection, row).join("")),
    ([holder, lines]) => {
      const { kind, function: name, file, line, module } = lines[0]!;
      const bytes = sum(lines, (each) => each.bytes);
      const figures = { bytes, count: sum(lines, ({ count }) => count), share: total > 0 ? bytes / total : 0 };
      const latestNs = lines.reduce((latest, each) => Math.max(latest, each.timeNs), 0);
      return {
        holder,
        path: pathOf(selection, lines[0]!),
        kind,
        ...figures,
        function: name,
        file,
        line,
        module,
        timeNs: latestNs,
      };
    },
  );
  return rows.sort((a, b) => b.bytes - a.bytes || b.count - a.count).slice(0, limit);
}

/** The holder that keeps at least half of what a line holds, if a scan saw at least a quarter of `bytes`. */
export async function mainHolder(
  selection: Selection,
  { space, processId, function: name, file, line }: Place & { space: Space; processId: number },
  bytes: number,
  timeNs?: number,
): Promise<string | null> {
  const is = (column: string, value: string | null): string =>
    `l.${column} IS NOT DISTINCT FROM ${value === null ? "NULL" : sqlText(value)}`;
  const where = `process_id = ${processId} AND ${is("function", name)} AND ${is("file", file)} AND l.line IS NOT DISTINCT FROM ${line}`;
  const [largest] = await holders(selection, { space, timeNs, where });
  return largest && largest.share >= 0.5 && largest.bytes >= bytes / 4 && largest.kind !== "mapping"
    ? largest.holder
    : null;
}

/** A sentence for a finding, with a space before it. */
export const keptBy = (holder: string | null): string =>
  holder ? ` It is kept by ${/^(?:the|an?) /.test(holder) ? holder : `\`${holder}\``}.` : "";
