import { nested, type Result, stored, text, typed } from "../../profile/typed-sql.ts";
import type { Selection } from "../selection.ts";
import { BLAME_OF_EVENT, HOLDS_FRAME } from "./groups.ts";
import { NUMA_EVENTS, NUMA_FIGURES, type NumaFigures } from "./metrics.ts";

const INSTRUCTION = {
  ...stored("numa_instructions", "address", "bytes", "text", "file", "line"),
  /** The user's line that most of its events are blamed on: in a library's code, that of a caller. */
  blamed: nested<{ file: string | null; line: number | null }>().orNull,
  /** Null if it made no access and touched no page. */
  figures: nested<NumaFigures>().orNull,
};
export type AnnotatedInstruction = Result<typeof INSTRUCTION>;

export interface Disassembly {
  function: string;
  module: string;
  instructions: AnnotatedInstruction[];
}

/** The machine code that the profile keeps, a function at a time. */
export async function disassemblies({ database, profile }: Selection): Promise<Disassembly[]> {
  if (!profile.mayHave("numa_instructions")) return [];
  const figures = Object.entries(NUMA_FIGURES).map(([name, { sql }]) => `${name}: ${sql}`);
  const columns = { key: text("module_id || ' ' || start"), module: text("path"), function: text(), ...INSTRUCTION };
  const rows = await database.select(typed`
    WITH events AS (
      SELECT e.*, i.module_id, i.address, {file: l.file, line: l.line} AS place
      FROM ${NUMA_EVENTS} e ${BLAME_OF_EVENT} JOIN locations l ON l.location = b.user_location
      JOIN stacks t ON t.stack_id = e.stack_id JOIN frames f ON f.frame_id = t.frame_id AND f.inline_depth = 0
      JOIN numa_instructions i ON ${HOLDS_FRAME}
    ), annotated AS (
      SELECT module_id, address, {${figures}} AS figures, arg_max(place, coalesce(count, 0)) AS blamed FROM events GROUP BY 1, 2)
    SELECT ${columns} FROM numa_instructions JOIN modules USING (module_id) LEFT JOIN annotated USING (module_id, address)
    QUALIFY count(figures) OVER (PARTITION BY module_id, start) > 0 ORDER BY module_id, start, address`);
  const functions = new Map<string, Disassembly>();
  for (const { key, module, function: name, ...instruction } of rows) {
    if (!functions.has(key)) functions.set(key, { function: name, module, instructions: [] });
    functions.get(key)!.instructions.push(instruction);
  }
  return [...functions.values()];
}
