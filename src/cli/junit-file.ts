import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, UserError } from "../errors.ts";
import { makeFolder } from "../make-folder.ts";
import { junitError } from "../report/compare/junit-xml.ts";

export function writeJunit(path: string, xml: string): void {
  try {
    makeFolder(dirname(path));
    writeFileSync(path, xml);
  } catch (error) {
    throw new UserError(`cannot write ${path} (${errorCode(error)}); give --junit a file that you can write`);
  }
}

/** A mistyped command may name any file, so only an earlier result is replaced. It never throws: the cause comes first. */
export function recordError(path: string, message: string): void {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (found && (!found.isFile() || (found.size > 0 && !readFileSync(path).includes("<testsuite")))) return;
    try {
      writeJunit(path, junitError(message));
    } catch {
      rmSync(path, { force: true });
    }
  } catch {}
}
