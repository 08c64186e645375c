import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { compileText, TIDEMARK } from "../support/index.ts";

export const MPI_ENV = {
  OMPI_ALLOW_RUN_AS_ROOT: "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
  OMPI_MCA_rmaps_base_oversubscribe: "1",
  // Ranks talk through shared memory only.
  OMPI_MCA_pml: "ob1",
  OMPI_MCA_btl: "self,vader",
  UCX_TLS: "self,sm",
};

/** Allocates 1000 bytes for each byte that it reads, and answers. */
export const echoProgram = () =>
  compileText(
    "echo.c",
    `#include <stdlib.h>
#include <unistd.h>
void *volatile sink;
int main(void) { for (char c; read(0, &c, 1) == 1 && (sink = malloc(1000)) && write(1, &c, 1) == 1;); }`,
  );

export const capturesIn = (profile: string) =>
  readdirSync(join(profile, "captures")).flatMap((name) =>
    name.startsWith(".") ? [] : join(profile, "captures", name),
  );

export function moveToAnotherHost(profile: string) {
  const bootId = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  const disguised = (text: string, name: string) => text.replaceAll(`${name}\0`, `${"z".repeat(name.length)}\0`);
  for (const path of capturesIn(profile)) {
    writeFileSync(path, [bootId, hostname()].reduce(disguised, readFileSync(path, "latin1")), "latin1");
  }
}

/** Starts `run --raw WORDS`, whose command ends in the echo program. */
export function startEcho(words: string[]) {
  const run = spawn(TIDEMARK, ["run", "--raw", ...words], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(run, "exit");
  return {
    allocate: () => run.stdin.write("x") && once(run.stdout, "data"),
    end: () => run.stdin.end() && exited,
    kill: () => run.kill("SIGKILL") && exited,
  };
}
