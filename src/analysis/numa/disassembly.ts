import type { Selection } from "../selection.ts";
import { BLAME_OF_EVENT, HOLDS_FRAME } from "./groups.ts";
import { NUMA_EVENTS, NUMA_FIGURES, type NumaFigures } from "./metrics.ts";

export interface AnnotatedInstruction {
  address: number;
  bytes: number;
  text: string;
  file: string | null;
  line: number | null;
  /** Null if it made no access and touched no page. */
  figures: NumaFigures | null;
  /** The user's line that most of those are blamed on: in a library's code, that of a caller. */
  blamed: { file: string | null; line: number | null } | null;
}

export interface Disassembly {
  function: string;
  module: string;
  instructions: AnnotatedInstruction[];
}

type Row = Omit<AnnotatedInstruction, "figures"> & NumaFigures & Omit<Disassembly, "instructions"> & { key: string };

/** The machine code that the profile keeps, a function at a time. */
export async function disassemblies({ database }: Selection): Promise<Disassembly[]> {
  const rows = await database.rows<Row>(`
    WITH annotated AS (
      SELECT i.module_id, i.address, ${NUMA_FIGURES.replaceAll(/\bbytes\b/g, "e.bytes")},
        arg_max({file: l.file, line: l.line}, coalesce(count, 0)) AS blamed
      FROM ${NUMA_EVENTS} e ${BLAME_OF_EVENT} JOIN locations l ON l.location = b.user_location
      JOIN stacks t ON t.stack_id = e.stack_id JOIN frames f ON f.frame_id = t.frame_id AND f.inline_depth = 0
      JOIN numa_instructions i ON ${HOLDS_FRAME} GROUP BY 1, 2)
    SELECT module_id || ' ' || start AS key, path AS module, function, address, bytes, text, file, line,
      annotated.* EXCLUDE (module_id, address)
    FROM numa_instructions JOIN modules USING (module_id) LEFT JOIN annotated USING (module_id, address)
    QUALIFY count(accesses) OVER (PARTITION BY module_id, start) > 0 ORDER BY module_id, start, address`);
  const functions = new Map<string, Disassembly>();
  for (const { key, module, function: name, address, bytes, text, file, line, blamed, ...figures } of rows) {
    if (!functions.has(key)) functions.set(key, { function: name, module, instructions: [] });
    const instruction = { address, bytes, text, file, line, blamed, figures: blamed ? figures : null };
    functions.get(key)!.instructions.push(instruction);
  }
  return [...functions.values()];
}
