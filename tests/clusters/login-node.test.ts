/** Jobs that ran on another host, whose processes cannot be looked for. */
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { summary } from "../analysis/ask.ts";
import { compileText, record, scratch, tidemark } from "../support/index.ts";
import { capturesIn, echoProgram, moveToAnotherHost, startEcho } from "./support.ts";

afterEach(() => void vi.useRealTimers());

const wait = (minutes: number) => vi.setSystemTime(Date.now() + minutes * 60_000);

async function killedElsewhere() {
  const profile = join(scratch(), "job.tidemark");
  const run = startEcho(["-o", profile, "--", echoProgram()]);
  await run.allocate();
  await run.kill();
  moveToAnotherHost(profile);
  return profile;
}

test("a job whose supervisor was killed is running, then silent, and is finished after a day", async () => {
  const profile = await killedElsewhere();
  expect((await summary(profile)).processes).toMatchObject([{ ending: "running" }]);
  wait(5);
  const silent = await summary(profile);
  expect(silent.processes).toMatchObject([{ ending: "unknown" }]);
  expect(silent.warnings.map(({ code }) => code)).toContain("job-silent");
  expect(capturesIn(profile)).toHaveLength(2);
  wait(24 * 60);
  expect((await summary(profile)).spaces.heap!.bytes).toBe(1000);
  expect(capturesIn(profile)).toEqual([]);
});

test("finish takes the user's word for other hosts, and never for this one", async () => {
  const profile = await killedElsewhere();
  expect(tidemark(["finish", profile])).toMatchObject({ status: 1, stderr: expect.stringContaining("--ended") });
  expect(tidemark(["finish", profile, "--ended"]).status).toBe(0);
  expect(capturesIn(profile)).toEqual([]);

  const here = join(scratch(), "job.tidemark");
  const run = startEcho(["-o", here, "--", echoProgram()]);
  await run.allocate();
  const refused = tidemark(["finish", here, "--ended"]);
  await run.end();
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("still running here") });
});

test("a rank's child that was killed is finished, whether or not its parent saw that", async () => {
  const ignoring = compileText(
    "ignoring.c",
    `#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile sink;
int main(void) { signal(SIGCHLD, SIG_IGN); if (fork() == 0) { sink = malloc(1); raise(SIGKILL); } wait(0); }`,
  );
  for (const [command, minutes] of [
    [["sh", "-c", "sh -c 'kill -KILL $$'; true"], 0] as const,
    [[ignoring], 2] as const,
  ]) {
    const { profile } = record([...command]);
    moveToAnotherHost(profile);
    wait(minutes);
    await summary(profile);
    expect(capturesIn(profile)).toEqual([]);
  }
});
