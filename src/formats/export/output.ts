import { chmodSync, createWriteStream, mkdtempSync, renameSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { errorCode, UserError } from "../../errors.ts";
import { makeFolder } from "../../make-folder.ts";
import { reachable, realPath } from "../../reachable.ts";
import { withScratch } from "../scratch.ts";

type Pieces = AsyncIterable<string | Uint8Array>;

const WRITE_LETTERS = 1 << 16;

/**
 * Writes to `path`, or for "-" to standard output. A file is written aside and renamed, so it is either whole or as it
 * was. A link is followed, and a pipe or device is written to as it is.
 */
export async function writeOutput(
  path: string,
  compressed: boolean,
  produce: (scratchFolder: () => string) => Pieces,
): Promise<void> {
  const send = (scratch: string, open: () => Writable): Promise<void> => {
    const pieces = gathered(produce(() => mkdtempSync(join(scratch, "work-"))));
    return compressed ? pipeline(pieces, createGzip(), open()) : pipeline(pieces, open());
  };
  try {
    if (path === "-" || path === "/dev/stdout") {
      return await withScratch(tmpdir(), (scratch) => send(scratch, () => process.stdout));
    }
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory() || path.endsWith("/") || path === "") {
      throw new UserError(`${path || "."} is a folder; give a file's name with -o`);
    }
    if (existing && !existing.isFile()) {
      return await withScratch(tmpdir(), (scratch) => send(scratch, () => createWriteStream(path)));
    }
    const target = existing ? reachable(realPath(path)) : path;
    makeFolder(dirname(target));
    await withScratch(dirname(target), async (scratch) => {
      const draft = join(scratch, "draft");
      await send(scratch, () => createWriteStream(draft, { flush: true }));
      if (existing) chmodSync(draft, existing.mode & 0o777);
      renameSync(draft, target);
    });
  } catch (error) {
    const code = errorCode(error);
    if (code === undefined || !("syscall" in (error as Error))) throw error;
    throw new UserError(`cannot write ${path} (${code}); choose a place that you can write to, and has room, with -o`);
  }
}

/** Joins short texts, since each write has a cost. */
async function* gathered(pieces: Pieces): Pieces {
  let text = "";
  for await (const piece of pieces) {
    if (typeof piece === "string") text += piece;
    if (typeof piece === "string" && text.length < WRITE_LETTERS) continue;
    if (text) yield text;
    text = "";
    if (typeof piece !== "string") yield piece;
  }
  if (text) yield text;
}
