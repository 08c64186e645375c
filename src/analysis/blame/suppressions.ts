import { UserError } from "../../errors.ts";
import { readTextFile } from "../../text-file.ts";
import type { Location } from "../call-tree.ts";

/** Kinds that a file shared with the other sanitizers may hold. */
const OTHER_KINDS = /^(?:race\w*|thread|mutex|signal|deadlock|called_from_lib|interceptor_\w+|odr_violation|vptr\w*)$/;

export function readSuppressions(path: string): string[] {
  return parseSuppressions(readTextFile(path, "the suppressions"), path);
}

/** The patterns of a file in LeakSanitizer's format. */
function parseSuppressions(text: string, path: string): string[] {
  const patterns = new Set<string>();
  for (const [index, raw] of text.split(/\r\n|\r|\n/).entries()) {
    const line = raw.replace(/(?:^|\s)#.*/, "").trim();
    if (line === "") continue;
    const [, kind = "", pattern = ""] = /^(\w+)\s*:\s*(.*)$/.exec(line) ?? [];
    if (kind.toLowerCase() === "leak" && pattern !== "") patterns.add(pattern);
    else if (!OTHER_KINDS.test(kind)) {
      throw new UserError(`${path}:${index + 1}: "${line.slice(0, 60)}" is not a suppression; write leak:PATTERN`);
    }
  }
  return [...patterns];
}

export function suppresses(pattern: string, location: Location): boolean {
  return [location.function, location.file, location.module].some((text) => text && matchesTemplate(pattern, text));
}

/** `*` is any text, `^` the start and `$` the end; without them the pattern may lie anywhere. */
function matchesTemplate(pattern: string, text: string): boolean {
  const atStart = pattern.startsWith("^");
  const atEnd = pattern.endsWith("$");
  const parts = pattern.slice(Number(atStart), atEnd ? -1 : undefined).split("*");
  let position = 0;
  return parts.every((part, index) => {
    const found = atEnd && index === parts.length - 1 ? text.length - part.length : text.indexOf(part, position);
    const fits = found >= position && text.startsWith(part, found) && !(atStart && index === 0 && found > 0);
    position = found + part.length;
    return fits;
  });
}
