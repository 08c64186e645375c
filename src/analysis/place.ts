import { number, text } from "../profile/typed-sql.ts";
import type { Place } from "./sites.ts";

export const NO_PLACE: Place = { function: null, file: null, line: null, module: null };

export const placeOf = ({ function: name, file, line, module }: Place): Place => ({
  function: name,
  file,
  line,
  module,
});

/** " (solver.cu:40)", or nothing where the line is unknown. */
export const lineNote = (file: string | null, line: number | null): string =>
  file && line ? ` (${file.split("/").at(-1)}:${line})` : "";

/** The columns of a `Place`. `sqlOf` gets the name of each in `locations`. */
export const placeColumns = (sqlOf: (name: string) => string) => ({
  function: text(sqlOf("function")).orNull,
  file: text(sqlOf("file")).orNull,
  line: number(sqlOf("line")).orNull,
  module: text(sqlOf("module")).orNull,
});

export const LOCATION = placeColumns((name) => name);

/** For rows that are grouped by `line_id`. */
export const PLACE = placeColumns((name) => `min(${name})`);
