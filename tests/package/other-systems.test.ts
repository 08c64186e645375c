// A simulation on Linux, with no program on PATH. It is no test on a real macOS or Windows.
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import packageJson from "../../package.json" with { type: "json" };
import { findProgram } from "../../src/find-program.ts";
import { database, KINETO, NSYS, saved } from "../formats/files.ts";
import { start } from "../launch/running.ts";
import { execute, output, ROOT, scratch, TIDEMARK } from "../support/index.ts";

const reader = (platform = "win32") => [
  ...["env", "PATH=", `PRETEND_PLATFORM=${platform}`, process.execPath],
  ...["--require", join(ROOT, "tests/package/not-linux.cjs"), join(ROOT, packageJson.bin["tidemark-reader"])],
];

test("a raw profile is finished, reported and viewed", async () => {
  const profile = join(scratch(), "raw.tidemark");
  cpSync(join(ROOT, "tests/fixtures/version-1/host-raw"), profile, { recursive: true });
  expect(JSON.parse(output([...reader(), "report", profile, "--json"])).spaces.heap.count).toBe(1013);
  expect(readdirSync(join(profile, "captures"))).toEqual([]);

  const { child } = start([...reader(), "view", profile, "--port", "0"]);
  const url = String(await once(child.stdout, "data")).trim();
  expect(await (await fetch(url)).text()).toMatch(/<title>/);
});

test("files are imported, also over an earlier profile", () => {
  const profile = join(scratch(), "imported.tidemark");
  for (const file of [saved(JSON.stringify(KINETO)), database(NSYS)]) {
    output([...reader(), "import", file, "-o", profile, "--force"]);
  }
  expect(output([...reader("darwin"), "export", profile, "--format", "chrome", "-o", "-"])).toContain("traceEvents");
});

test.each([
  ["run", "true"],
  ["env", "-o", "profile"],
])("%s says that recording needs Linux", (...words) => {
  expect(execute([...reader("darwin"), ...words], { cwd: scratch() })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^tidemark: recording needs Linux; .*\n$/),
  });
});

test("the command follows its links with a readlink that has no options", () => {
  const folder = scratch();
  mkdirSync(join(folder, "bin"));
  const readlink = `#!/bin/sh\n[ $# = 1 ] && exec ${findProgram("readlink")} "$1"\n`;
  writeFileSync(join(folder, "readlink"), readlink, { mode: 0o755 });
  symlinkSync(TIDEMARK, join(folder, "first link"));
  symlinkSync("../first link", join(folder, "bin/tidemark"));
  const env = { PATH: `${folder}:${process.env.PATH}` };
  expect(output(["bin/tidemark", "--version"], { cwd: folder, env })).toBe(`${packageJson.version}\n`);
});
