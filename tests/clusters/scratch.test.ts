import { chmodSync, existsSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { column, summary, top } from "../analysis/ask.ts";
import { record, scratch, tidemark } from "../support/index.ts";
import { capturesIn, echoProgram, startEcho } from "./support.ts";

let echo: string;
beforeAll(() => {
  echo = echoProgram();
});

const bytesOfMain = async (profile: string) => column(await top(profile), "bytes").main;
const codes = async (profile: string) => (await summary(profile)).warnings.map(({ code }) => code);
const copied = (profile: string, bytes: number) =>
  vi.waitFor(async () => expect(await bytesOfMain(profile)).toBe(bytes), { timeout: 60_000, interval: 100 });
const places = () => ({ local: scratch(), profile: join(scratch(), "job.tidemark") });

test("a running job is read from its copies, and counted once when it ends", async () => {
  const { local, profile } = places();
  const run = startEcho(["-o", profile, "--scratch", local, "--", "sh", "-c", `echo ab | ${echo} >/dev/null; ${echo}`]);
  try {
    await run.allocate();
    await copied(profile, 4000);
    expect(await codes(profile)).toContain("scratch-copy");
    await run.allocate();
  } finally {
    await run.end();
  }
  expect(await bytesOfMain(profile)).toBe(5000);
  expect(await codes(profile)).not.toContain("scratch-copy");
  expect([...readdirSync(join(profile, "captures")), ...readdirSync(local)]).toEqual([]);
});

test("a job that is killed, on a node that is wiped, leaves its last copy and says so", async () => {
  const { local, profile } = places();
  const run = startEcho(["-o", profile, "--scratch", local, "--", echo]);
  try {
    await run.allocate();
    await copied(profile, 1000);
  } finally {
    await run.kill();
  }
  rmSync(local, { recursive: true });
  expect(await bytesOfMain(profile)).toBe(1000);
  expect(await codes(profile)).toContain("scratch-copy");
  expect(capturesIn(profile)).toEqual([]);
});

test("a program that is killed alone is copied whole", async () => {
  const { profile, status } = record(["sh", "-c", `${echo}; kill -KILL $$`], {
    flags: ["--scratch", scratch()],
    input: "abc",
  });
  expect(status).toBe(137);
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(await codes(profile)).not.toContain("scratch-copy");
});

test("captures that cannot be copied stay where the message says", async () => {
  const { local, profile } = places();
  const script = `${echo}; mv ${profile}/captures ${profile}/away; ${echo} </dev/null; exit 3`;
  const { status, stderr } = tidemark(["run", "--raw", "-o", profile, "--scratch", local, "sh", "-c", script], {
    input: "ab",
  });
  const [, kept] = /cannot copy to the profile .*; move (\S+)\/\* to /.exec(stderr)!;
  expect(status).toBe(3);
  renameSync(join(profile, "away"), join(profile, "captures"));
  for (const name of readdirSync(kept!)) renameSync(join(kept!, name), join(profile, "captures", name));
  expect(await bytesOfMain(profile)).toBe(2000);
});

test("a run that cannot start leaves nothing behind", () => {
  const { local, profile } = places();
  const broken = join(scratch(), "broken");
  writeFileSync(broken, "#!/nowhere\n");
  chmodSync(broken, 0o755);
  expect(tidemark(["run", "-o", profile, "--scratch", join(broken, "below"), echo]).stderr).toContain(
    "give --scratch a folder",
  );
  expect(tidemark(["run", "-o", profile, "--scratch", local, broken]).status).toBe(127);
  expect(tidemark(["run", "-o", broken, "--scratch", local, echo]).status).toBe(2);
  expect([existsSync(profile), readdirSync(local)]).toEqual([false, []]);
});
