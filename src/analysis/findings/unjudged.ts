import { basename } from "node:path/posix";
import { flag, text, typed } from "../../profile/typed-sql.ts";
import { RUNTIME_MODULE } from "../blame/known-code.ts";
import { perSelection } from "../per-selection.ts";
import type { Selection } from "../selection.ts";

/** Findings are about the user's code. If none of it allocated, this is the installed binary that held most. */
export const unjudgedBinary = perSelection(async ({ database }: Selection): Promise<string | undefined> => {
  const binaries = await database.select(typed`
    SELECT ${{ module: text().orNull, isUsers: flag("bool_or(in_user_code)") }}
    FROM selected_sites s JOIN locations l ON l.location = s.user_location
    GROUP BY module ORDER BY sum(at_peak_bytes) DESC, module`);
  const largest = binaries[0]?.module;
  if (!largest || binaries.some(({ isUsers }) => isUsers)) return undefined;
  return RUNTIME_MODULE.test(basename(largest)) ? undefined : largest;
});
