import { readFileSync, statSync } from "node:fs";
import { errorCode } from "../../errors.ts";

/** Enough to tell a process from every other, even after its pid is reused. */
export interface ProcessIdentity {
  bootId: string;
  pidNamespace: number;
  pid: number;
  kernelStartTime: number;
}

/** Undefined on a system without /proc. */
export function ownIdentity(): ProcessIdentity | undefined {
  try {
    return {
      bootId: readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim(),
      pidNamespace: statSync("/proc/self/ns/pid").ino,
      pid: process.pid,
      kernelStartTime: readStat("self").startTime,
    };
  } catch {
    return undefined;
  }
}

/** A process is `unseen` when it belongs to another machine, boot or container. */
export function processState(other: ProcessIdentity, own: ProcessIdentity | undefined): "alive" | "dead" | "unseen" {
  if (other.bootId !== own?.bootId || other.pidNamespace !== own.pidNamespace) return "unseen";
  try {
    const { state, threads, startTime } = readStat(String(other.pid));
    // A main thread that has exited shows as a zombie while the other threads run on.
    const ended = (state === "Z" || state === "X") && threads <= 1;
    return ended || startTime !== other.kernelStartTime ? "dead" : "alive";
  } catch {
    return exists(other.pid) ? "unseen" : "dead";
  }
}

function readStat(pid: string): { state: string; threads: number; startTime: number } {
  const text = readFileSync(`/proc/${pid}/stat`, "latin1");
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  return { state: fields[0]!, threads: Number(fields[17]), startTime: Number(fields[19]) };
}

/** /proc may be mounted so as to hide other users' processes. Signal 0 sends nothing, and still finds them. */
function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}
