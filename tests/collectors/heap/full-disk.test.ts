import { expect, test } from "vitest";
import { execute, scratch, TIDEMARK } from "../../support/index.ts";
import { program } from "./support.ts";

const UNSHARE = ["unshare", "--map-root-user", "--mount"];
const canMount =
  process.env.CI === "true" || execute([...UNSHARE, "mount", "-t", "tmpfs", "none", scratch()]).status === 0;
if (!canMount) console.warn("Skipping the tests of a full disk, since this user cannot mount a small one");

// The smaller disks are full before the supervisor or the program has a capture.
test.runIf(canMount).each(["32k", "96k", "1m"])(
  "a disk of %s fills: the program ends as ever, and the report says so",
  (size) => {
    const script = `mount -t tmpfs -o size=${size} none "$1" && "$0" run --raw -o "$1/p" -- "$2" 15 && "$0" report "$1/p" --json`;
    const { status, stdout, stderr } = execute([
      ...UNSHARE,
      "sh",
      "-c",
      script,
      TIDEMARK,
      scratch(),
      program("many_stacks.c"),
    ]);
    expect(status, stderr).toBe(0);
    expect(stdout).toMatch(/^done\n/);
    const { warnings, findings } = JSON.parse(stdout.slice("done\n".length));
    expect(warnings).toContainEqual(
      expect.objectContaining({ code: "recording-stopped", message: expect.stringContaining("disk was full") }),
    );
    expect(findings).toEqual([]);
  },
);

test.runIf(canMount).each(["run", "env"])(
  "under %s, processes that find no inode left are not missed in silence",
  (how) => {
    const many = `for i in $(seq 20); do env true; done`;
    const recording =
      how === "run" ? `"$0" run --raw -o "$1/p" -- bash -c '${many}'` : `(eval "$("$0" env -o "$1/p")"; ${many})`;
    const script = `mount -t tmpfs -o nr_inodes=12 none "$1" && ${recording} && "$0" report "$1/p" --json`;
    const { status, stdout, stderr } = execute([...UNSHARE, "sh", "-c", script, TIDEMARK, scratch()]);
    expect(status, stderr).toBe(0);
    expect(JSON.parse(stdout).warnings).toContainEqual(
      expect.objectContaining({ code: "recording-stopped", message: expect.stringContaining("could not write") }),
    );
  },
);

test.runIf(canMount)("a death by SIGBUS on a disk that is nearly full is put down to that disk", () => {
  const script = `mount -t tmpfs -o size=8m none "$1"; "$0" run --raw -o "$1/p" -- sh -c 'kill -BUS $$'; "$0" report "$1/p" --json`;
  const { stdout } = execute([...UNSHARE, "sh", "-c", script, TIDEMARK, scratch()]);
  expect(JSON.parse(stdout).warnings.map(({ code }) => code)).toContain("disk-full-crash");
});
