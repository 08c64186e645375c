import { beforeAll, expect, test } from "vitest";
import { record } from "../../support/index.ts";
import { program, scans } from "./support.ts";

let unharmed: string;
beforeAll(() => {
  unharmed = program("unharmed.c");
});

test.runIf(process.arch === "x64").each(["write", "send", "writev", "sendmsg", "recv", "recvmsg"])(
  "a blocking %s is whole across scans",
  (call) => {
    const { profile, status, stderr } = record([unharmed, "transfer", call]);
    expect([status, stderr]).toEqual([0, ""]);
    expect(scans(profile)).toEqual(["failure complete", "failure complete", "exit complete"]);
  },
);

test.each([
  ["a thread is cancelled in a write that a scan has stopped", "cancel write", 0],
  ["sigwait takes the signal that another thread sends", "sigwait", 0],
  ["threads that a signal has stopped wait for a slow exit", "slow-exit", 0],
  ["a crash handler on a small stack aborts", "small-stack", 134],
  ["no thread goes on after another has crashed", "crash", 134],
])("%s", (_, how, expected) => {
  const { status, stdout } = record([unharmed, ...how.split(" ")]);
  expect([status, stdout]).toEqual([expected, ""]);
});
