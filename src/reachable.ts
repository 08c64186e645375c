import { openSync, readdirSync, readlinkSync, realpathSync } from "node:fs";

const REPLACEMENT = "\uFFFD";
/** Opens a file or a folder only to name it. Node has no constant for it. */
const O_PATH = 0o10000000;
const SLASH = Buffer.from("/");

const aliases = new Map<string, string>();

/**
 * A path by which Node, DuckDB and other programs can open `path`. Node decodes each byte of a name that is
 * not UTF-8 as U+FFFD, which names nothing. Such a path is found again in its folders, and reached through a descriptor.
 */
export function reachable(path: string): string {
  const last = path.lastIndexOf(REPLACEMENT);
  if (last < 0 || !path.startsWith("/")) return path;
  const end = `${path}/`.indexOf("/", last);
  const head = path.slice(0, end);
  try {
    if (!aliases.has(head)) {
      aliases.set(head, `/proc/${readlinkSync("/proc/self")}/fd/${openSync(bytesOf(head), O_PATH)}`);
    }
    return aliases.get(head) + path.slice(end);
  } catch {
    // The caller reports that it is missing.
    return path;
  }
}

/** The path behind all links. Pass it through `reachable` to open it. */
export const realPath = (path: string): string => realpathSync.native(reachable(path));

function bytesOf(path: string): Buffer {
  const here = Buffer.concat([readlinkSync("/proc/self/cwd", "buffer"), SLASH]);
  const holdsUs = (folder: Buffer): boolean => here.indexOf(Buffer.concat([folder, SLASH])) === 0;
  let bytes = Buffer.alloc(0);
  for (const name of path.split("/").slice(1)) {
    const folder = Buffer.concat([bytes, SLASH]);
    const entries = name.includes(REPLACEMENT) ? readdirSync(folder, "buffer") : [Buffer.from(name)];
    const matches = entries.filter((entry) => entry.toString() === name).map((entry) => Buffer.concat([folder, entry]));
    // Two names may decode alike. Unless the working folder tells which is meant, neither is taken.
    const match = matches.length === 1 ? matches[0] : matches.find(holdsUs);
    if (match === undefined) throw new Error(`${path} is missing or ambiguous`);
    bytes = match;
  }
  return bytes;
}
