/** Which warnings keep a budget from passing. `warning-codes.ts` says which figures each one spoils. */
import { UserError } from "../../errors.ts";
import { describeWarning } from "../../warning-codes.ts";
import type { Warning } from "../warnings.ts";

/** Whether the figure may be wrong because of the warning. */
export function isGap({ code, minor }: Warning, figure: string): boolean {
  return !minor && describeWarning(code).spoils.test(figure);
}

export const canBeAccepted = (code: string): boolean => !describeWarning(code).isFatal;

/** Each text is a warning's code, or `CODE:TEXT` for only those whose message has the text. */
export function parseAccepted(texts: string[]): (warning: Warning) => boolean {
  const accepted = texts.map((text) => {
    const [, code, part = ""] = /^\s*([a-z][a-z\d-]*)\s*(?::\s*(.*))?$/s.exec(text) ?? [];
    if (code === undefined) {
      throw new UserError(`${JSON.stringify(text)} is not a warning's code; accept one like static-executable`);
    }
    if (!canBeAccepted(code)) throw new UserError(`${code} cannot be accepted; record a run that comes to its end`);
    return { code, part };
  });
  return (warning) => accepted.some(({ code, part }) => code === warning.code && warning.message.includes(part));
}
