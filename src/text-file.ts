import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { errorCode, UserError } from "./errors.ts";

/** A small file that a person wrote, however it was saved. `contents` names it in an error, as in "the budgets". */
export function readTextFile(path: string, contents: string): string {
  let data: Buffer;
  try {
    data = readFileSync(path);
  } catch (error) {
    throw new UserError(`cannot read ${contents} in ${path} (${errorCode(error)}); check the path`);
  }
  // Windows editors and PowerShell save UTF-16. The decoder drops a byte order mark.
  const littleEndian = (data[0] === 0xff && data[1] === 0xfe) || data[1] === 0;
  const bigEndian = (data[0] === 0xfe && data[1] === 0xff) || data[0] === 0;
  const otherwise = isUtf8(data) ? "utf-8" : "windows-1252";
  return new TextDecoder(bigEndian ? "utf-16be" : littleEndian ? "utf-16le" : otherwise).decode(data);
}
