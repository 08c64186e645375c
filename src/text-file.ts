/** Turns bytes into text. Finding the encoding takes 0.1 s at first, so the libraries load only when text is read. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { errorCode, UserError } from "./errors.ts";

const load = createRequire(import.meta.url);
const iconv = (): typeof import("iconv-lite") => load("iconv-lite");

/** What a stream may be in. Its first bytes cannot tell Windows-1252 from UTF-8. */
const UNICODE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be"];

function encodingOf(data: Buffer, includeEncodings: string[]): string {
  const { chardet }: typeof import("jschardet") = load("jschardet");
  const options = { includeEncodings, noMatchEncoding: "utf-8", maxBytes: data.length + 1 };
  return chardet.detect(data, options).encoding ?? "utf-8";
}

/** A whole text in UTF-8, UTF-16 or Windows-1252, without its byte order mark. */
export function decodeText(data: Buffer): string {
  return iconv().decode(data, encodingOf(data, [...UNICODE, "windows-1252"]));
}

/** The text of a stream in UTF-8 or UTF-16 that begins with `head`. */
export async function* decodeChunks(chunks: AsyncIterable<Buffer>, head: Buffer): AsyncIterable<string> {
  const decoder = iconv().getDecoder(encodingOf(head, UNICODE));
  for await (const chunk of chunks) yield decoder.write(chunk);
  yield decoder.end() ?? "";
}

/** A small file that a person wrote, however it was saved. `contents` names it in an error, as in "the budgets". */
export function readTextFile(path: string, contents: string): string {
  let data: Buffer;
  try {
    data = readFileSync(path);
  } catch (error) {
    throw new UserError(`cannot read ${contents} in ${path} (${errorCode(error)}); check the path`);
  }
  return decodeText(data);
}
