import type { Command } from "commander";
import { addReadingOptions, type ReadingOptions, selectionOptions } from "./reading-options.ts";

async function query(path: string, sql: string, options: ReadingOptions): Promise<void> {
  const { withProfile } = await import("./reading.ts");
  const { runQuery } = await import("../analysis/query.ts");
  const { renderQuery } = await import("../report/query.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmlessJson } = await import("../report/text.ts");
  const viewOptions = { ...selectionOptions(options), blame: options.blame };
  const text = await withProfile(path, async (profile) => {
    const result = await runQuery(profile, sql, viewOptions);
    if (!options.json) return renderQuery(terminalOf(process.stdout, process.env), result);
    return harmlessJson(
      result.rows.map((row) => Object.fromEntries(result.columns.map((name, at) => [name, row[at]]))),
    );
  });
  process.stdout.write(text);
}

export function register(program: Command): void {
  const command = program
    .command("query")
    .description("ask in SQL (DuckDB's dialect)")
    .argument("<profile>", "the folder that `run` wrote")
    .argument("<sql>", 'a query; "SHOW TABLES" lists the tables, and "DESCRIBE site_lines" the columns of one')
    // SQL that starts with a comment looks like an option.
    .allowUnknownOption()
    .addHelpText(
      "after",
      `\nThe options narrow the views site_lines, line_history, stack_frames and process_ends. The tables stay whole.
\nExample:\n  tidemark query app.tidemark "SELECT file, sum(bytes) FROM site_lines WHERE space = 'heap' GROUP BY file"`,
    );
  addReadingOptions(command).action(query);
}
