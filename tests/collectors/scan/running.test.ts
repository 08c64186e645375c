import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { record, scratch, TIDEMARK, tidemark, tidemarkJson } from "../../support/index.ts";
import { program, scans } from "./support.ts";

const WORKS = ["epoll_wait", "poll", "read", "nanosleep", "sigtimedwait", "a computation", "realloc"];

let service: string;
beforeAll(() => {
  service = program("service.c");
});

const started = (work: string, flags: string[] = []) => running([service, String(WORKS.indexOf(work))], flags);

async function running(command: string[], flags: string[] = []) {
  const profile = join(scratch(), "service.tidemark");
  const child = spawn(TIDEMARK, ["run", "--raw", "-o", profile, ...flags, "--", ...command], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.stdin.end());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const line = async () => (await lines.next()).value;
  return { profile, pid: Number(await line()), input: child.stdin, line };
}

test.runIf(process.arch === "x64").each(WORKS)("a program is scanned in %s, and does not notice", async (work) => {
  const { profile, input, line } = await started(work);
  const { lost, holders, findings } = tidemarkJson(["scan", profile]);
  expect(lost).toMatchObject([{ function: "serve", lostCount: expect.toSatisfy((count) => count >= 99) }]);
  expect(holders[0]).toMatchObject({ holder: "sessions[]", bytes: 102400 });
  expect(findings).toMatchObject([{ rule: "leak", function: "serve" }]);
  input.write("x");
  expect(await line()).toBe("failed");
  input.end();
  expect([await line(), await line()]).toEqual(["unharmed", undefined]);
  expect(scans(profile)).toEqual(["request complete", "failure complete", "exit complete"]);
});

test.runIf(process.arch === "x64")("a program's signal handlers stay on its own stack during a scan", async () => {
  const { profile, input, line } = await running([program("unharmed.c"), "signals"]);
  for (let round = 0; round < 3; round++) expect(tidemark(["scan", profile]).status).toBe(0);
  input.end();
  expect(await line()).toBe("unharmed");
});

test.runIf(process.arch === "x64")("a scan that cannot be made says why", async () => {
  const refusal = (profile: string) => tidemark(["scan", profile]).stderr;
  expect(refusal(record([service, "2"], { input: "" }).profile)).toContain("is running");
  expect(refusal((await started("read", ["--no-scan"])).profile)).toContain("--no-scan");
  const { profile, pid } = await started("read");
  expect(tidemark(["scan", profile]).stdout).toMatch(/heap by line\n.*lost.*\n.*serve[\s\S]*sessions\[\]/);
  process.kill(pid, "SIGSTOP");
  const whileStopped = refusal(profile);
  process.kill(pid, "SIGKILL");
  expect(whileStopped).toContain("it is stopped");
});
