import { basename } from "node:path/posix";
import { greatest, rollups, sum } from "d3-array";
import { flag, number, text, typed } from "../../profile/typed-sql.ts";
import { RUNTIME_MODULE } from "../blame/known-code.ts";
import { perSelection } from "../per-selection.ts";
import type { Selection } from "../selection.ts";
import type { Warning } from "../warnings.ts";

const PYTHON_PACKAGE = /\/(?:site|dist)-packages\/([^/]+)/;
const CODE = {
  module: text().orNull,
  file: text().orNull,
  isUsers: flag("bool_or(in_user_code)"),
  // A mapping may be reserved and never touched, as OpenBLAS's is. `resident` has the part that counts.
  bytes: number("coalesce(sum(at_peak_bytes) FILTER (space <> 'mmap'), 0)"),
  count: number("coalesce(sum(count) FILTER (space <> 'resident'), 0)"),
};

/** The name of a Python package or a binary, unless the code is a runtime's. */
function nameOf({ module, file }: { module: string | null; file: string | null }): string | undefined {
  const inPackage = PYTHON_PACKAGE.exec(module ?? file ?? "")?.[1];
  return inPackage ?? (module && !RUNTIME_MODULE.test(basename(module)) ? basename(module) : undefined);
}

/** Findings are about the user's code. If none of it allocated, these installed parts held most and allocated most often. */
const unjudgedCode = perSelection(async ({ database }: Selection): Promise<string[]> => {
  const code = await database.select(typed`
    SELECT ${CODE} FROM selected_sites s JOIN locations l ON l.location = s.user_location
    GROUP BY module, file ORDER BY module, file`);
  if (code.some(({ isUsers }) => isUsers)) return [];
  const names = (["bytes", "count"] as const).flatMap((key) => {
    const amounts = rollups(code, (rows) => sum(rows, (row) => row[key]), nameOf).filter(([name]) => name);
    const [name, amount = 0] = greatest(amounts, ([, each]) => each) ?? [];
    return name && amount > sum(code, (row) => row[key]) / 10 ? name : [];
  });
  return [...new Set(names)];
});

/** What must stand beside "no findings" where the rules passed the program over. */
export async function installedCodeNotice(selection: Selection, warnings: Warning[]): Promise<string | undefined> {
  const names = warnings.some(({ code }) => code === "managed-heap") ? [] : await unjudgedCode(selection);
  if (names.length === 0) return undefined;
  // A wildcard stands for each character that a shell or a glob would obey.
  const options = names.map((name) => `--user-code ${name.replace(/[^\w.+-]/g, "?")}`).join(" ");
  return selection.hasJudgedCode
    ? `Installed code is judged only for leaks and growth. To judge the rest: ${options}`
    : `Installed code is not judged. To judge it: ${options}`;
}
