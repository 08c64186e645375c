import { lstatSync, rmSync, writeFileSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { errorCode, UserError } from "./errors.ts";
import { isExecutable } from "./find-program.ts";
import { makeFolder } from "./make-folder.ts";

export interface Cache {
  folder: string;
  /** Anyone could have made a folder of this name. */
  inSharedPlace: boolean;
}

const userId = (): number => process.geteuid!();

/** Where builds are looked for and kept, best first. */
function candidates(): Cache[] {
  const { TIDEMARK_CACHE, XDG_CACHE_HOME, HOME, TMPDIR } = process.env;
  if (TIDEMARK_CACHE) return [{ folder: resolve(TIDEMARK_CACHE), inSharedPlace: false }];
  const absolute = (path: string | undefined): path is string => path !== undefined && isAbsolute(path);
  const home = [XDG_CACHE_HOME, HOME && join(HOME, ".cache")].find(absolute);
  // Programs that root starts often become another user, whose loader must still be able to read the collector.
  const forAllUsers = userId() === 0 && home === "/root/.cache" ? ["/var/cache/tidemark"] : [];
  const temporary = new Set([TMPDIR, "/tmp", "/var/tmp"].filter(absolute));
  return [
    ...forAllUsers.map((folder) => ({ folder, inSharedPlace: false })),
    ...(home ? [{ folder: join(home, "tidemark"), inSharedPlace: false }] : []),
    ...[...temporary].map((place) => ({ folder: join(place, `tidemark-${userId()}`), inSharedPlace: true })),
  ];
}

function whyUntrusted({ folder, inSharedPlace }: Cache): string | undefined {
  if (/[\s:$]/.test(folder)) return "LD_PRELOAD cannot hold a path with a space, a colon or a dollar sign";
  if (!inSharedPlace) return undefined;
  try {
    const status = lstatSync(folder);
    return status.isDirectory() && status.uid === userId() && (status.mode & 0o077) === 0 ? undefined : "not private";
  } catch (error) {
    return errorCode(error);
  }
}

function whyUnusable(cache: Cache): string | undefined {
  const probe = join(cache.folder, `probe-${process.pid}-${Math.random().toString(36).slice(2)}`);
  try {
    makeFolder(cache.folder, cache.inSharedPlace ? 0o700 : 0o755);
    const reason = whyUntrusted(cache);
    if (reason !== undefined) return reason;
    writeFileSync(probe, "probe", { mode: 0o700 });
    const executes = isExecutable(probe);
    rmSync(probe);
    return executes ? undefined : "mounted noexec";
  } catch (error) {
    return `cannot be written: ${errorCode(error)}`;
  }
}

export function readableCaches(): string[] {
  return candidates()
    .filter((cache) => whyUntrusted(cache) === undefined)
    .map((cache) => cache.folder);
}

export function writableCache(): string {
  const reasons = [];
  for (const cache of candidates()) {
    const reason = whyUnusable(cache);
    if (reason === undefined) return cache.folder;
    reasons.push(`${cache.folder} (${reason})`);
  }
  throw new UserError(`cannot keep the collectors in ${reasons.join(" or ")}; set TIDEMARK_CACHE to another folder`);
}
