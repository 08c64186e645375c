import { chmodSync, copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { denialOf } from "../../../src/launch/attach-refusals.ts";
import { eventually, stateOf } from "../../launch/running.ts";
import { compileText, execute, needs, scratch, TIDEMARK, tidemark } from "../../support/index.ts";
import { callers } from "../heap/support.ts";
import { attached, canAttach, program, started } from "./support.ts";

const NOBODY = 65534;
const isRoot = process.geteuid!() === 0;

/** A refusal leaves no profile. */
function refusal(pid: number | string, flags: string[] = [], prefix: string[] = []): string {
  const profile = join(scratch(), "refused.tidemark");
  const { status, stderr } = execute([
    ...prefix,
    TIDEMARK,
    "attach",
    String(pid),
    "-o",
    profile,
    "--duration",
    "1ms",
    ...flags,
  ]);
  expect([status, existsSync(profile)], stderr).toEqual([2, false]);
  return stderr;
}

const waiting = (setUp: string, flags: string[] = []): string =>
  compileText(
    "waiting.c",
    `#include <dlfcn.h>
     #include <linux/filter.h>
     #include <linux/seccomp.h>
     #include <sched.h>
     #include <signal.h>
     #include <sys/prctl.h>
     #include <unistd.h>
     void answer(int signal) { for (char c = write(1, "ready\\n", 6); read(0, &c, 1) == 1;) c = write(1, "done\\n", 5); }
     int main(void) { ${setUp}; answer(0); }`,
    flags,
  );

describe.runIf(canAttach)("a refusal names the cause and the remedy", () => {
  let steps: string;
  beforeAll(() => {
    steps = program("steps.c");
    chmodSync(dirname(steps), 0o755);
  });

  test("for bad input", () => {
    expect(refusal(999_999_999)).toContain("no such process");
    expect(refusal("nginx")).toContain("whole number");
    expect(refusal(999_999_999, ["--duration", "soon"])).toContain("like 200ms");
    expect(refusal(999_999_999, ["--trace", "numa"])).toContain("use `tidemark run`");
    expect(refusal(999_999_999, ["--watch"])).toContain("needs a terminal");
  });

  test("for a thread, a stopped program, and one that is recorded already", async () => {
    const { pid, child } = await started([steps, "threaded"]);
    expect(refusal(readdirSync(`/proc/${pid}/task`).find((id) => Number(id) !== pid)!)).toContain("id of a thread");
    child.kill("SIGSTOP");
    await eventually(() => stateOf(pid)).toBe("T");
    expect(refusal(pid)).toContain("continue it first");
    child.kill("SIGCONT");
    const { detach, profile } = await attached(pid);
    expect(refusal(pid)).toContain("attached to it already");
    expect(tidemark(["attach", String(pid), "-o", profile]).stderr).toContain("--force");
    await detach();

    const script = "echo ready; read line; echo $$; read line";
    const recorded = await started([TIDEMARK, "run", "--raw", "-o", join(scratch(), "p"), "--", "sh", "-c", script]);
    expect(refusal(await recorded.ask("\n"))).toContain("started under Tidemark");
  });

  test.each([
    ["that is static", "", ["-static"], "link it dynamically"],
    ["that waits in a signal handler", "signal(SIGUSR1, answer), raise(SIGUSR1)", [], "signal handlers"],
    [
      "with a seccomp filter",
      `struct sock_filter all = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &all})`,
      [],
      "seccomp filter of its own",
    ],
  ])("for a program %s, which runs on", async (_, setUp, flags, words) => {
    const { pid, ask } = await started([waiting(setUp, flags)]);
    expect(refusal(pid)).toContain(words);
    expect(await ask("x")).toBe("done");
  });

  test("for a program whose libraries have used up the static TLS, which runs on", async () => {
    const source = "__thread char room[64]; char* use(void) { return room; }";
    const library = compileText("tls.c", source, ["-shared", "-fPIC", "-ftls-model=initial-exec"]);
    const copies = Array.from({ length: 64 }, (_, index) => `${library}${index}`);
    for (const copy of copies) copyFileSync(library, copy);
    const { pid, ask } = await started([waiting(copies.map((copy) => `dlopen("${copy}", RTLD_NOW)`).join(), ["-ldl"])]);
    expect(refusal(pid)).toMatch(/static TLS.*`tidemark run`/);
    expect(await ask("x")).toBe("done");
  });

  test.runIf(isRoot)("for a program in a chroot, and in a container", async () => {
    const root = scratch();
    const { pid, ask } = await started([waiting(`chroot("${root}")`)]);
    expect(refusal(pid)).toContain(
      `its root folder to "${root}", from where it cannot load the collector; start it with`,
    );
    expect(await ask("x")).toBe("done");
    const setUp = `if (unshare(CLONE_NEWPID) == 0 && fork()) pause(); prctl(PR_SET_PDEATHSIG, SIGKILL); chroot("${root}")`;
    const { pid: outer } = await started([waiting(setUp, ["-D_GNU_SOURCE"])]);
    const inner = Number(readFileSync(`/proc/${outer}/task/${outer}/children`, "utf8"));
    // Root inside a container may not make another.
    if (inner) expect(refusal(inner)).toMatch(/container.*run this command there/);
  });

  test.runIf(isRoot && needs("setpriv", "util-linux"))("for another user's program, unless root attaches", async () => {
    const { pid, ask } = await started([steps, "threaded"], { uid: NOBODY });
    expect(refusal(pid, [], ["setpriv", "--bounding-set=-sys_ptrace"])).toContain("SYS_PTRACE");
    expect(refusal(pid)).toMatch(/its user can reach/);
    const profile = join(process.env.TEST_SCRATCH!, `of-${pid}.tidemark`);
    const { detach } = await attached(pid, ["--raw", "-o", profile]);
    await ask("w");
    await detach();
    expect((await callers(profile)).lose.count).toBe(100);
  });
});

test("a denial of ptrace is put down to the user or to Yama", () => {
  expect(denialOf({ ownUser: 1000, users: [33, 33, 33], yamaScope: 1 })).toMatch(/another user \(uid 33\).*as root/);
  expect(denialOf({ ownUser: 1000, users: [1000, 1000, 1000], yamaScope: 1 })).toContain("ptrace_scope=0");
  expect(denialOf({ ownUser: 0, users: [0, 0, 0], yamaScope: 3 })).toContain("tidemark run");
});
