import type { Database } from "../profile/database.ts";
import { sqlText } from "../profile/sql.ts";
import { number, text, typed } from "../profile/typed-sql.ts";
import { hasCode } from "../profile/warning-rows.ts";
import { maskCommand, maskSecrets } from "../secrets/mask.ts";

const COMMANDS = [
  { table: "processes", column: "command", rows: "true", mask: maskCommand },
  { table: "runs", column: "command", rows: "true", mask: maskCommand },
  { table: "warnings", column: "message", rows: hasCode("unfollowed-child"), mask: maskSecrets },
];

/** Format version 1 stored commands as they were. On this connection, masked copies hide those tables. */
export async function hideOldSecrets(database: Database): Promise<void> {
  const parts = COMMANDS.map(
    ({ table, column, rows }, source) => `SELECT ${source} AS source, ${column} AS text FROM ${table} WHERE ${rows}`,
  );
  const texts = await database.select(typed`
    SELECT ${{ source: number(), text: text() }} FROM (${parts.join(" UNION ")})`);
  for (const [index, { table, column, mask }] of COMMANDS.entries()) {
    const changes = texts.flatMap(({ source, text }) => {
      const masked = source === index ? mask(text) : text;
      return masked === text ? [] : [`WHEN ${sqlText(text)} THEN ${sqlText(masked)}`];
    });
    if (changes.length === 0) continue;
    await database.run(`CREATE TEMP TABLE ${table} AS
      SELECT * REPLACE (CASE ${column} ${changes.join(" ")} ELSE ${column} END AS ${column}) FROM ${table}`);
  }
}
