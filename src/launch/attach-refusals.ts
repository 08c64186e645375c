/** Why an attach failed, and what to do about it. */
import { readFileSync, readlinkSync } from "node:fs";
import { attempt } from "../errors.ts";

const USE_RUN = "start it with `tidemark run`";

/** By the words of collectors/supervisor/attach and collectors/attach. */
const REFUSALS: Record<string, string> = {
  missing: "there is no such process",
  ended: "it has ended, or called exec",
  thread: "that is the id of a thread; give the pid of its process",
  kernel: "it is a thread of the kernel",
  unsupported: `attaching needs x86-64 with AVX, and a program without a shadow stack; ${USE_RUN}`,
  traced: "a debugger or strace is tracing it; detach that first",
  container:
    "it runs in a container or under another root folder, where Tidemark's files are out of its reach; " +
    "install Tidemark in the container and run this command there, with the capability SYS_PTRACE",
  sandboxed: `it has a seccomp filter of its own, which may kill it for the collector's system calls; ${USE_RUN}, or without the filter`,
  "other-version": "another build of Tidemark's collector is loaded in it; use that one, or restart the program",
  static:
    "it is statically linked or does not use glibc, so it cannot load the collector; link it dynamically with glibc",
  "no-room": `none of its libraries has room for the code that loads the collector; ${USE_RUN}`,
  stopped: "it is stopped; continue it first",
  busy: "for 3 seconds none of its threads was outside the allocator, the loader and signal handlers; try again",
  silent: "it did not load the collector within 10 seconds; try again",
  unloadable: "it could not load the collector, for want of memory or of the right to read it",
  attached: "Tidemark is attached to it already; end that first, or read its profile",
  preloaded: "it was started under Tidemark; read that profile with `tidemark watch`, `scan` or `report`",
  sanitizer: "it is built with a sanitizer, whose allocator cannot be hooked late",
  unwritable:
    "it cannot write to the profile; choose a folder with -o that its user can reach, and that is the same folder for it " +
    "(a service may have a /tmp of its own)",
};

/** By kernel.yama.ptrace_scope. */
const YAMA = [
  undefined,
  "Yama lets a process be traced only by its ancestors; run this command as root, or `sysctl kernel.yama.ptrace_scope=0`",
  "Yama lets only root trace a process (kernel.yama.ptrace_scope is 2); run this command as root",
  `Yama forbids all tracing until the next boot (kernel.yama.ptrace_scope is 3); ${USE_RUN}`,
];

export interface Rights {
  ownUser: number;
  /** The real, effective and saved user of the program. */
  users: number[];
  yamaScope: number;
}

export function denialOf({ ownUser, users, yamaScope }: Rights): string {
  const other = users.find((user) => user !== ownUser);
  if (yamaScope === 3) return YAMA[3]!;
  if (ownUser === 0)
    return "root lacks the capability SYS_PTRACE here; start the container with `--cap-add SYS_PTRACE`";
  if (other !== undefined) return `it belongs to another user (uid ${other}); run this command as that user or as root`;
  return (
    YAMA[yamaScope] ??
    "ptrace is denied, as it is after a program has changed its user, and in some containers; run this command as root"
  );
}

function rightsOver(pid: number): Rights {
  const read = (path: string): string => attempt(() => readFileSync(path, "utf8")) ?? "";
  const users = /^Uid:\s(\d+)\s(\d+)\s(\d+)/m.exec(read(`/proc/${pid}/status`))?.slice(1) ?? [];
  return {
    ownUser: process.geteuid!(),
    users: users.map(Number),
    yamaScope: Number(read("/proc/sys/kernel/yama/ptrace_scope")),
  };
}

/** A daemon that has shut itself into an empty folder is in no container, and nothing can be installed there. */
function chrootOf(pid: number): string | undefined {
  const link = (path: string): string | undefined => attempt(() => readlinkSync(`/proc/${path}`));
  const root = link(`${pid}/root`);
  return root !== "/" && link(`${pid}/ns/pid`) === link("self/ns/pid") ? root : undefined;
}

/** Any other `word` is the loader's message. */
export function refusalOf(word: string, pid: number, library: string): string {
  if (word === "denied") return denialOf(rightsOver(pid));
  const root = word === "container" && chrootOf(pid);
  if (root)
    return `it has changed its root folder to ${JSON.stringify(root)}, from where it cannot load the collector; ${USE_RUN}, or without the chroot`;
  if (Object.hasOwn(REFUSALS, word)) return REFUSALS[word]!;
  const remedy = word.includes("static TLS")
    ? `its libraries have used up the loader's reserve for thread-local variables, so ${USE_RUN}`
    : `it must be able to read and map ${library}, so set TIDEMARK_CACHE to a folder that its user can reach`;
  return `it could not load the collector (${word.replace(`${library}: `, "")}); ${remedy}`;
}
