import { lstatSync, lutimesSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { attempt, errorCode } from "./errors.ts";

const HEARTBEAT_MS = 2000;
const ABANDONED_AFTER_MS = 60_000;
const LONGEST_PAUSE_MS = 250;
const NO_LINKS = ["EPERM", "ENOTSUP", "ENOSYS"];

/** Pids can be compared only within one of these. */
function pidScope(): string {
  return attempt(() => `${hostname()} ${readlinkSync("/proc/self/ns/pid")}`) ?? hostname();
}

/** Names this process, for what it may leave behind. */
export const ownerName = (): string => `${process.pid}@${pidScope()}`;

/** Whether the process that `ownerName` named is known to be gone. */
export function ownerIsGone(owner: string): boolean {
  try {
    if (owner.endsWith(`@${pidScope()}`)) process.kill(Number.parseInt(owner, 10), 0);
    return false;
  } catch (error) {
    return errorCode(error) === "ESRCH";
  }
}

/**
 * A symbolic link is made atomically, on NFS too, and names its owner from its first moment. Windows and some file
 * systems refuse links, and get a file.
 */
function createLock(path: string, owner: string): void {
  try {
    symlinkSync(owner, path);
  } catch (error) {
    if (!NO_LINKS.includes(errorCode(error) ?? "")) throw error;
    writeFileSync(path, owner, { flag: "wx" });
  }
}

function tryLock(path: string): boolean {
  try {
    createLock(path, ownerName());
    return true;
  } catch (error) {
    if (errorCode(error) === "EEXIST") return false;
    throw error;
  }
}

function isAbandoned(path: string): boolean {
  try {
    const status = lstatSync(path);
    if (Date.now() - status.mtimeMs > ABANDONED_AFTER_MS) return true;
    return ownerIsGone(status.isSymbolicLink() ? readlinkSync(path) : readFileSync(path, "utf8"));
  } catch {
    return false;
  }
}

/** Done under a second lock, or a slow waiter could remove the lock that a quick one has just taken. */
function breakIfAbandoned(path: string): void {
  if (!isAbandoned(path)) return;
  const guard = `${path}.break`;
  if (!tryLock(guard)) {
    breakIfAbandoned(guard);
    return;
  }
  if (isAbandoned(path)) rmSync(path, { force: true });
  rmSync(guard, { force: true });
}

/** If the lock's folder is gone, the work itself will report that. */
const heartbeat = (path: string): void => attempt(() => lutimesSync(path, new Date(), new Date()));

/** Has `work` done by one of many processes, on any host. The others wait until `isDone`, or take over from a dead one. */
export async function onceUnderLock(
  path: string,
  isDone: () => boolean,
  work: () => void | Promise<void>,
): Promise<void> {
  for (let pause = 5; !isDone(); pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    if (tryLock(path)) {
      const timer = setInterval(heartbeat, HEARTBEAT_MS, path);
      try {
        if (!isDone()) await work();
        return;
      } finally {
        clearInterval(timer);
        rmSync(path, { force: true });
      }
    }
    breakIfAbandoned(path);
    await new Promise((wake) => setTimeout(wake, pause));
  }
}
