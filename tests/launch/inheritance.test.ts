import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compile, execute, output, record, scratch, TIDEMARK, tidemarkJson } from "../support/index.ts";
import { captures, eventually, startRun, stateOf, supervisorRows } from "./running.ts";

let oddParent: string;
let printer: string;
beforeAll(() => {
  oddParent = compile("tests/launch/programs/odd-parent.c");
  printer = compile("tests/launch/programs/print-inheritance.c");
  record(["true"]);
});

const run = () => [TIDEMARK, "run", "--raw", "-o", join(scratch(), "p"), "--"];

test.each(["/bin/sh", "/bin/bash"])("the program inherits all it would without us, when sh is %s", (shell) => {
  const command = [printer, "", "two words", "--raw", "*", "$HOME", "it's\n"];
  const options = { input: "one\ntwo\n", cwd: scratch() };
  const native = output([oddParent, ...command], options);
  expect(native).toMatch(/descriptor 300.*ignored 1\n.*blocked 10.*umask 27.*odd\.name-1=kept.*input two/s);
  expect(output([oddParent, shell, ...run(), ...command], options)).toBe(native);
});

test("closed standard descriptors stay closed, and arguments need not be UTF-8", () => {
  const script = ["sh", "-c", `exec "$@" "$(printf '\\351')" <&- 2>&-`, "sh"];
  const native = output([...script, printer]);
  expect(native).toContain("argument <e9>\ndescriptor 1 ");
  expect(output([...script, ...run(), printer])).toBe(native);
});

test("a hard limit on address space that V8 cannot normally start under is no obstacle", () => {
  expect(output(["sh", "-c", 'ulimit -v 450000; exec "$@"', "sh", ...run(), "sh", "-c", "ulimit -v"])).toBe("450000\n");
});

test("the user's own preload follows ours", () => {
  const { stdout } = record(["printenv", "LD_PRELOAD"], { env: { LD_PRELOAD: "libm.so.6" } });
  expect(stdout).toMatch(/^\/\S+\/libtidemark\.so:libm\.so\.6\n$/);
});

test("a descriptor that the program closes is closed", async () => {
  const { child, pid } = startRun(["sh", "-c", "exec >&- 2>&-; read line"]);
  await eventually(() => child.stdout.readableEnded && child.stderr.readableEnded).toBe(true);
  expect(stateOf(pid)).toMatch(/[RS]/);
});

test.each([
  ["exit 0", 0, null],
  ["exit 143", 143, null],
  ["kill -TERM $$", 143, "SIGTERM"],
  ["kill -KILL $$", 137, "SIGKILL"],
  ["ulimit -c 0; kill -SEGV $$", 139, "SIGSEGV"],
])("tidemark ends as the program did: %s", (script, status, signal) => {
  const { profile, ...outcome } = record(["sh", "-c", script]);
  expect(outcome).toEqual({ status, signal, stdout: "", stderr: "" });
  const [row] = supervisorRows(profile, "runs");
  expect(row).toMatchObject(signal ? { exit_code: null, signal: status - 128 } : { exit_code: status, signal: null });
  const ends = captures(profile).flatMap((capture) => [...capture.all("ChildEnd")]);
  expect(ends).toMatchObject([{ pid: row!.pid, status: signal ? status - 128 : status << 8 }]);
});

test("a script without #! runs in sh, as from a shell", () => {
  const script = join(scratch(), "plain");
  writeFileSync(script, "echo ran\n");
  chmodSync(script, 0o755);
  expect(record([script]).stdout).toBe("ran\n");
});

test("the report goes to stderr, and leaves stdout and the status to the program", () => {
  const { status, stdout, stderr } = execute([TIDEMARK, "run", "sh", "-c", "echo out; exit 3"], { cwd: scratch() });
  expect({ status, stdout }).toEqual({ status: 3, stdout: "out\n" });
  expect(stderr).toMatch(/heap.*sh-\d{8}-\d{6}\.tidemark/is);
});

test("a static program runs, with a warning", () => {
  const program = compile("tests/launch/programs/print-inheritance.c", ["-static"]);
  const { profile, stdout } = record([program], { input: "" });
  expect(stdout).toContain("umask");
  expect(tidemarkJson(["report", profile]).warnings).toContainEqual(
    expect.objectContaining({ code: "static-executable", message: expect.stringContaining(program) }),
  );
});
