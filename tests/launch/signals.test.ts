import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, execute, needs, scratch, TIDEMARK, tidemarkJson } from "../support/index.ts";
import { eventually, start, startRun, stateOf } from "./running.ts";

const { SIGHUP, SIGINT, SIGTERM, SIGUSR1 } = constants.signals;
const [SIGRTMIN, SIGRTMAX] = [34, 64];

let echo: string;
beforeAll(() => {
  echo = compile("tests/launch/programs/echo-signals.c");
});

const received = (text: string) => [...text.matchAll(/got (\d+)/g)].map((match) => Number(match[1]));

async function programPid(seen: { stdout: string }) {
  await eventually(() => seen.stdout).toMatch(/pid \d+\s/);
  return Number(/pid (\d+)/.exec(seen.stdout)![1]);
}

const childrenOf = (pid: number) =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ").map(Number);

async function startEcho(words: string[] = [], flags?: string[]) {
  const run = startRun([echo, ...words], flags);
  const program = await programPid(run.seen);
  await eventually(() => childrenOf(run.pid)).toHaveLength(2);
  /** The last signal goes the way that any duplicate would, so it arrives after them. */
  const finish = async () => {
    process.kill(run.pid, SIGRTMAX);
    expect(await run.ended).toBe(7);
    return received(run.seen.stdout);
  };
  return { ...run, program, finish };
}

test.each<[string, (pid: number) => number[]]>([
  ["tidemark alone", (pid) => [pid]],
  ["the process group", (pid) => [-pid]],
  ["each process of the job in turn", (pid) => [pid, ...childrenOf(pid)]],
])("signals sent to %s reach the program once", async (_, targets) => {
  const { pid, seen, finish } = await startEcho();
  const signals = [SIGTERM, SIGHUP, SIGINT, SIGUSR1, SIGRTMIN, SIGRTMIN];
  for (const [index, signal] of signals.entries()) {
    for (const target of targets(pid)) process.kill(target, signal);
    await eventually(() => received(seen.stdout).length).toBeGreaterThan(index);
  }
  expect(await finish()).toEqual(signals);
});

test("queued signals to the group and to tidemark add up", async () => {
  const { pid, finish } = await startEcho();
  for (const target of [-pid, pid, -pid, -pid, pid]) process.kill(target, SIGRTMIN);
  expect(await finish()).toEqual(Array(5).fill(SIGRTMIN));
});

test("a program that makes itself a group leader still gets its job's signals", async () => {
  const { pid, finish } = await startEcho(["own-group"]);
  process.kill(-pid, SIGTERM);
  expect(await finish()).toEqual([SIGTERM]);
});

test("a program's SIGUSR1 to its parent reaches the real parent", () => {
  const run = `"$0" run --raw -o p -- sh -c 'kill -USR1 $PPID; until [ -e told ]; do sleep 0.05; done'`;
  const script = `trap 'touch told' USR1; ${run} & wait; wait $!`;
  expect(execute(["sh", "-c", script, TIDEMARK], { cwd: scratch(), timeout: 60_000 }).status).toBe(0);
});

test.each(["pid", "program"] as const)(
  "tidemark stops with the program, and SIGCONT to its %s frees both",
  async (to) => {
    const run = await startEcho();
    process.kill(run.program, "SIGSTOP");
    await eventually(() => stateOf(run.pid)).toBe("T");
    process.kill(run[to], "SIGCONT");
    expect(await run.finish()).toEqual([]);
  },
);

test("after the group was stopped, SIGCONT to tidemark alone continues the program", async () => {
  const { pid, program, finish } = await startEcho();
  process.kill(-pid, "SIGSTOP");
  await eventually(() => [pid, program].map(stateOf)).toEqual(["T", "T"]);
  process.kill(pid, "SIGCONT");
  expect(await finish()).toEqual([]);
});

test("a scheduler's SIGTERM ends the program, and the report still prints", async () => {
  const { pid, seen, ended } = startRun(["sh", "-c", "echo pid $$; read line"], []);
  await programPid(seen);
  process.kill(pid, SIGTERM);
  expect(await ended).toBe("SIGTERM");
  expect(seen.stderr).toMatch(/SIGTERM.*heap/is);
});

test("SIGKILL to tidemark ends the program too, and leaves a readable profile", async () => {
  const { pid, program, profile, ended } = await startEcho();
  const family = childrenOf(pid);
  await eventually(() => tidemarkJson(["query", profile, "from resident"]).length).toBeGreaterThan(0);
  process.kill(pid, "SIGKILL");
  await ended;
  await eventually(() => family.map(stateOf).join()).toMatch(/^(gone|Z),(gone|Z)$/);
  const report = tidemarkJson(["report", profile]);
  expect(report.processes).toMatchObject([{ pid: program }]);
  expect(report.spaces.heap.count).toBeGreaterThan(0);
  expect(report.warnings).toContainEqual(expect.objectContaining({ code: "supervisor-killed" }));
});

test.runIf(needs("script", "bsdutils"))("on a terminal, Ctrl-C arrives once and Ctrl-Z and fg work", async () => {
  const { child, seen, ended } = start(["script", "-qec", "HISTFILE= bash --norc -i", "/dev/null"]);
  const type = (text: string) => child.stdin.write(text);
  type(`${TIDEMARK} run -o ${join(scratch(), "p")} -- ${echo}\n`);
  const program = await programPid(seen);
  type("\x03");
  await eventually(() => received(seen.stdout)).toEqual([SIGINT]);
  type("\x1a");
  await eventually(() => seen.stdout).toContain("Stopped");
  expect(stateOf(program)).toBe("T");
  type("fg; exit\n");
  await eventually(() => stateOf(program)).toBe("S");
  process.kill(program, SIGRTMAX);
  expect(await ended).toBe(7);
  expect(received(seen.stdout)).toEqual([SIGINT]);
  expect(seen.stdout).toMatch(/Stopped.*heap/is);
});

describe.runIf(needs("script", "bsdutils"))("a program that makes a process group of its own", () => {
  /** Types a command into an interactive shell, and waits until it has printed "ready". */
  async function onTerminal(command: string, pipeline = "") {
    const { child, seen, ended } = start(["script", "-qec", "HISTFILE= bash --norc -i", "/dev/null"]);
    const type = (text: string) => child.stdin.write(text);
    const shows = (pattern: RegExp) => eventually(() => seen.stdout).toMatch(pattern);
    type(
      `${TIDEMARK} run -o ${join(scratch(), "p")} -- timeout 100 sh -c 'echo rea""dy >&2; ${command}' ${pipeline}\n`,
    );
    await shows(/ready/);
    return { type, shows, ended };
  }

  test("reads the terminal, also after Ctrl-Z and fg, and the shell gets it back", async () => {
    const { type, shows, ended } = await onTerminal('while read -r line; do echo "got $line"; done');
    type("one\n");
    await shows(/got one/);
    type("\x1a");
    await shows(/Stopped/);
    type("fg\n");
    await shows(/Stopped.*fg.*timeout/s);
    type("two\n");
    await shows(/got two/);
    type("\x04");
    await shows(/exited with 0/);
    type("exit 9\n");
    expect(await ended).toBe(9);
  });

  test("shares the terminal with the rest of its pipeline", async () => {
    const pager = `| sh -c 'read -r first; read -r key </dev/tty; echo "pager $first $key"'`;
    const { type, shows } = await onTerminal('read -r line; echo "$line"; sleep 100', pager);
    type("one\ntwo\n");
    await shows(/pager one two/);
    type("\x03");
    await shows(/SIGINT|exited with 130/);
  });
});
