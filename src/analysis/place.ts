import { number, text } from "../profile/typed-sql.ts";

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
