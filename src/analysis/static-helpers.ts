import { basename } from "node:path/posix";
import { text, typed } from "../profile/typed-sql.ts";
import { hasCode } from "../profile/warning-rows.ts";
import type { Scope } from "./selection.ts";

/** The user's own static program is never a helper, whatever script started it. */
const SYSTEM_PROGRAM = /^(?:\/usr)?\/s?bin\/[^/ ]+$/;
const MOST_BYTES = 32 << 20;
const LONGEST_NS = 1e9;

/**
 * The messages of the `static-executable` warnings that are about a tool of the system, such as the ldconfig that
 * Python's ctypes starts. A warning does not name its pid, so all that ran unrecorded must have been brief and small.
 */
export async function staticHelpers({ database }: Scope): Promise<Set<string>> {
  const unseen = await database.select(typed`
    SELECT ${{ message: text(), subject: text(), commands: text("string_agg(r.command, ' ')") }}
    FROM warnings LEFT JOIN processes p USING (process_id) LEFT JOIN runs r ON r.host = p.host
    WHERE ${hasCode("static-executable")} AND subject NOTNULL GROUP BY message, subject
    HAVING bool_and(r.pid IS NOT NULL AND NOT (p.pid = r.pid AND p.ending = 'exec'))`);
  const helpers = unseen.filter(
    ({ subject, commands }) => SYSTEM_PROGRAM.test(subject) && !commands.includes(basename(subject)),
  );
  if (helpers.length === 0) return new Set();
  const isNotable = await database.exists(`
    SELECT 1 FROM resident s
    ANTI JOIN processes p ON p.host = s.host AND p.pid = s.pid AND (p.ending <> 'exec' OR s.time_ns <= p.end_ns)
    GROUP BY host, pid HAVING max(high_water_bytes) > ${MOST_BYTES} OR max(time_ns) - min(time_ns) > ${LONGEST_NS}`);
  return new Set(isNotable ? [] : helpers.map(({ message }) => message));
}
