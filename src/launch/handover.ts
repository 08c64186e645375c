/**
 * Carries the program's environment past the shell, which drops some variables, adds others and reorders all.
 * collectors/supervisor/environment.cpp is the other end.
 */
import { readFileSync, readlinkSync } from "node:fs";
import type { Changes } from "../shell.ts";

/** The kernel takes no variable longer than 128 KiB. A multiple of 4, so that each part decodes alone. */
const PART_LENGTH = 100_000;
const LARGE_ENTRY = 1 << 15;

/** One character for each byte, so that entries which are not UTF-8 survive. */
const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

function entriesOf(changes: Changes): string[] {
  return Object.entries(changes).flatMap(([name, value]) => (value === undefined ? [] : [asBytes(`${name}=${value}`)]));
}

/** What the shell itself was started with. */
function originalEntries(shellPid: string): string[] {
  try {
    const procIsOurs = readlinkSync("/proc/self") === String(process.pid);
    if (procIsOurs) return readFileSync(`/proc/${shellPid}/environ`, "latin1").split("\0").slice(0, -1);
  } catch {
    // Without /proc, the shell's version is the best there is.
  }
  return entriesOf({ ...process.env, TIDEMARK_SHELL: undefined });
}

/** The shell's variables from which the supervisor rebuilds the user's environment, with `changes` made to it. */
export function handOverEnvironment(shellPid: string, changes: Changes): Changes {
  const nameOf = (entry: string): string => entry.slice(0, entry.indexOf("="));
  const kept = originalEntries(shellPid).filter((entry) => !Object.hasOwn(changes, nameOf(entry)));
  const packed = Buffer.from(`${[...kept, ...entriesOf(changes)].join("\0")}\0`, "latin1").toString("base64");

  // What the user preloads is meant for the program. Large variables would count twice against the kernel's limit.
  const variables: Changes = { LD_PRELOAD: undefined };
  for (const entry of kept) {
    if (entry.length > LARGE_ENTRY && /^[A-Za-z_]\w*=/.test(entry)) variables[nameOf(entry)] = undefined;
  }
  for (let part = 0; part * PART_LENGTH < packed.length; part++) {
    variables[`TIDEMARK_HANDOVER_${part}`] = packed.slice(part * PART_LENGTH, (part + 1) * PART_LENGTH);
  }
  return variables;
}
