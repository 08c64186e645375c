import type { StoredWarning, WarningCode } from "../warning-codes.ts";
import type { Row } from "./schema.ts";
import { sqlList } from "./sql.ts";

/** Without a process, it is about the whole profile. */
export function warningRow(
  { code, message, subject }: StoredWarning,
  processId: number | null = null,
): Row<"warnings"> {
  return { process_id: processId, code, message, subject: subject ?? null };
}

/** An SQL condition on the table `warnings`. */
export const hasCode = (...codes: WarningCode[]): string => `code IN ${sqlList(codes)}`;
