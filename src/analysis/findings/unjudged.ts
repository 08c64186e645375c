import { basename } from "node:path/posix";
import { flag, text, typed } from "../../profile/typed-sql.ts";
import { RUNTIME_MODULE } from "../blame/known-code.ts";
import { perSelection } from "../per-selection.ts";
import type { Selection } from "../selection.ts";
import type { Warning } from "../warnings.ts";

/** Findings are about the user's code. If none of it allocated, this is the installed binary that held most. */
const unjudgedBinary = perSelection(async ({ database }: Selection): Promise<string | undefined> => {
  const binaries = await database.select(typed`
    SELECT ${{ module: text().orNull, isUsers: flag("bool_or(in_user_code)") }}
    FROM selected_sites s JOIN locations l ON l.location = s.user_location
    GROUP BY module ORDER BY sum(at_peak_bytes) DESC, module`);
  const largest = binaries[0]?.module;
  if (!largest || binaries.some(({ isUsers }) => isUsers)) return undefined;
  return RUNTIME_MODULE.test(basename(largest)) ? undefined : largest;
});

/** What must stand beside "no findings" where the rules passed the program over. */
export async function installedCodeNotice(selection: Selection, warnings: Warning[]): Promise<string | undefined> {
  const binary = warnings.some(({ code }) => code === "managed-heap") ? undefined : await unjudgedBinary(selection);
  if (!binary) return undefined;
  // A wildcard stands for each character that a shell or a glob would obey.
  const option = `--user-code ${basename(binary).replace(/[^\w.+-]/g, "?")}`;
  return selection.hasJudgedCode
    ? `Installed code is judged only for leaks and growth. To judge the rest: ${option}`
    : `Installed code is not judged. To judge it: ${option}`;
}
