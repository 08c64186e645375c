import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import type { CaptureFile } from "../../src/capture/capture-file.ts";
import { tryRead } from "../../src/capture/finish/liveness.ts";
import { addSupervisorRows } from "../../src/capture/tables/supervisor.ts";
import type { Row, TableName } from "../../src/profile/schema.ts";
import { scratch, TIDEMARK } from "../support/index.ts";
import { sinkOfRows } from "../support/rows.ts";

export const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 60_000, interval: 20 });

/** Starts a command as the leader of a new process group, which is ended with the test. */
export function start([program, ...words]: string[], cwd = scratch()) {
  const child = spawn(program!, words, { cwd, detached: true });
  const seen = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (seen.stdout += text));
  child.stderr.on("data", (text) => (seen.stderr += text));
  const ended = new Promise((resolve) => child.on("close", (code, signal) => resolve(signal ?? code)));
  onTestFinished(() => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid!, "SIGKILL");
  });
  return { child, pid: child.pid!, seen, ended };
}

export function startRun(command: string[], flags = ["--raw"]) {
  const profile = join(scratch(), "test.tidemark");
  return { profile, ...start([TIDEMARK, "run", ...flags, "-o", profile, "--", ...command]) };
}

/** R, S, T, Z and so on, or "gone". */
export function stateOf(pid: number): string {
  try {
    return /\) (\S)/.exec(readFileSync(`/proc/${pid}/stat`, "utf8"))![1]!;
  } catch {
    return "gone";
  }
}

/** Without those that a process has only begun to create, or was killed while creating. */
export function captures(profile: string): CaptureFile[] {
  const folder = join(profile, "captures");
  return readdirSync(folder).flatMap((name) => tryRead(join(folder, name)) ?? []);
}

/** The rows that the supervisors' captures give for a table, with times in CLOCK_MONOTONIC. */
export function supervisorRows<T extends TableName>(profile: string, table: T): Row<T>[] {
  const rows: Row<T>[] = [];
  const sink = sinkOfRows((name, row) => name === table && rows.push(row as Row<T>));
  for (const [id, capture] of captures(profile).entries()) {
    addSupervisorRows(capture, { id, timeOf: (ns) => ns, live: false }, sink);
  }
  return rows;
}
