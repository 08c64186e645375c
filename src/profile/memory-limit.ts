/** How much memory the engine may take. */
import { readFileSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { attempt, UserError } from "../errors.ts";
import { parseSize } from "../sizes.ts";

export const MEMORY_VARIABLE = "TIDEMARK_MEMORY";

const MiB = 2 ** 20;
const MOST_BYTES = 4096 * MiB;
/** With less, DuckDB cannot hold one row group of a wide table. */
const LEAST_BYTES = 128 * MiB;
/** The rest is for Node's heap, for what the engine does not count, and for the program if it still runs. */
const SHARE = 1 / 3;

export interface MemoryLimit {
  bytes: number;
  /** What set it, to follow "the engine may use N MiB". */
  reason: string;
}

/** `root` is where /proc and /sys lie. */
export function memoryLimit(env: NodeJS.ProcessEnv = process.env, root = "/"): MemoryLimit {
  const chosen = env[MEMORY_VARIABLE];
  if (chosen) return { bytes: chosenBytes(chosen), reason: `by ${MEMORY_VARIABLE}` };
  const [least] = [
    { bytes: MOST_BYTES, reason: "by default" },
    { bytes: totalmem() * SHARE, reason: "of this machine's memory" },
    { bytes: cgroupBytes(root) * SHARE, reason: "under the cgroup's limit" },
    { bytes: freeAddressBytes(root) * SHARE, reason: "under `ulimit -v`" },
  ].sort((a, b) => a.bytes - b.bytes);
  return { ...least!, bytes: Math.max(Math.floor(least!.bytes), LEAST_BYTES) };
}

function chosenBytes(text: string): number {
  const bytes = attempt(() => parseSize(text)) ?? 0;
  if (bytes >= LEAST_BYTES) return bytes;
  throw new UserError(`${MEMORY_VARIABLE} is ${JSON.stringify(text)}; give a size of 128M or more, such as 8G`);
}

/** Empty where there is no such file, as on systems other than Linux. */
function textOf(...path: string[]): string {
  return attempt(() => readFileSync(join(...path), "utf8")) ?? "";
}

/** Slurm and systemd limit a group above the process's own, and a container sees its own at the top of the tree. */
function cgroupBytes(root: string): number {
  const limits = [...textOf(root, "proc/self/cgroup").matchAll(/^\d+:(|.*\bmemory\b[^:]*):(.*)$/gm)].flatMap(
    ([, controllers, path]) => {
      const [tree, file] = controllers ? ["memory", "memory.limit_in_bytes"] : ["", "memory.max"];
      const groups = path!.split("/").map((_, depth, names) => names.slice(0, depth + 1).join("/"));
      return groups.map((group) => Number(textOf(root, "sys/fs/cgroup", tree, group, file)) || Infinity);
    },
  );
  return Math.min(...limits);
}

function freeAddressBytes(root: string): number {
  const limit = /^Max address space +(\d+)/m.exec(textOf(root, "proc/self/limits"))?.[1];
  if (limit === undefined) return Infinity;
  return Number(limit) - 1024 * Number(/^VmSize:\s*(\d+)/m.exec(textOf(root, "proc/self/status"))?.[1] ?? 0);
}
