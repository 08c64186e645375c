import { copyFileSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compileText, execute, needs, type Options, output, ROOT, record, scratch } from "../support/index.ts";

const NOBODY = 65534;
/** Under `npm test`, its own settings would reach the npm that is tested. */
const outsideNpm = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_(config_(local_)?prefix|package_|lifecycle_)/.test(name))
    .map((name) => [name, undefined]),
);
const npmEnv = { ...outsideNpm, npm_config_prefer_offline: "true", npm_config_audit: "false", NO_COLOR: "1" };
const npm = (words: string[], cwd: string) => output(["npm", ...words], { cwd, env: npmEnv });

/** A repository of its own that holds today's files, committed or not. */
function freshClone(): string {
  const folder = scratch();
  const names = output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT });
  for (const name of names.split("\0").filter((name) => name !== "" && existsSync(join(ROOT, name)))) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    copyFileSync(join(ROOT, name), join(folder, name));
  }
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  for (const words of [["init"], ["add", "."], ["commit", "-m", "Test"]]) output([...git, ...words], { cwd: folder });
  return folder;
}

let clone: string;
let leaker: string;
beforeAll(() => {
  clone = freshClone();
  leaker = compileText(
    "leaker.c",
    "#include <stdlib.h>\nvoid* volatile kept;\nint main(void) { kept = malloc(4321); }",
  );
  output(["chmod", "a+rx", dirname(leaker), leaker]);
});

function expectToProfile(tidemark: string[], options: Options) {
  const run = execute([...tidemark, "run", "-o", "leaker.tidemark", "--", leaker], options);
  expect(run).toMatchObject({ status: 0, stderr: expect.stringContaining("leaker.c:3") });
  const report = JSON.parse(output([...tidemark, "report", "leaker.tidemark", "--json"], options));
  expect(report.spaces.heap).toMatchObject({ count: 1, leakedBytes: 4321 });
}

const hasGit = needs("git");

test.runIf(hasGit)("npm start on a fresh clone profiles the example, or a program from the caller's folder", () => {
  expect(npm(["start"], clone)).toMatch(/peak\.c:\d+/);
  expectToProfile(["npm", "--silent", "--prefix", clone, "start", "--"], { cwd: scratch(), env: npmEnv });
  expect(output(["git", "status", "--porcelain"], { cwd: clone })).toBe("");
});

test.runIf(hasGit)("the packed package serves a user who can write neither to it nor to a home", () => {
  const [prefix, cwd] = [scratch(), scratch()];
  npm(["pack", "--pack-destination", prefix], clone);
  npm(["install", "--global", "--prefix", prefix, join(prefix, readdirSync(prefix)[0]!)], cwd);
  output(["chmod", "-R", "a+rX,a-w", prefix]);
  output(["chmod", "a+rwx", cwd]);
  const isRoot = process.getuid!() === 0;
  const asUser = isRoot ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : [];
  const env = { HOME: prefix, TMPDIR: cwd, XDG_CACHE_HOME: undefined, TIDEMARK_CACHE: undefined };
  try {
    const tidemark = [...asUser, join(prefix, "bin/tidemark")];
    expectToProfile(tidemark, { cwd, env });
    expect(statSync(join(cwd, `tidemark-${isRoot ? NOBODY : process.getuid!()}`)).mode & 0o777).toBe(0o700);
    const refused = execute([...tidemark, "run", "-o", join(prefix, "p"), leaker], { cwd, env });
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringMatching(/^tidemark: cannot write to .*\n$/) });
  } finally {
    output(["chmod", "-R", "u+w", prefix]);
  }
});

const CONSUMER = `import { open, type Site, TidemarkError } from "tidemark";
const profile = await open(process.argv[2]!);
const [site]: Site[] = await profile.top({ limit: 1 });
// @ts-expect-error: there is no such space.
const refusal = await profile.top({ space: "stack" }).catch((error) => error instanceof TidemarkError);
console.log(site!.line, (await profile.report()).spaces.heap?.leakedBytes, refusal);
await profile.close();`;

test.runIf(hasGit)(
  "a project that installs the packed package gets the library with its types",
  { timeout: 300_000 },
  () => {
    const cwd = scratch();
    npm(["pack", "--pack-destination", cwd], clone);
    const [tarball] = readdirSync(cwd);
    writeFileSync(join(cwd, "package.json"), "{}");
    npm(["install", `./${tarball}`], cwd);
    writeFileSync(join(cwd, "main.mts"), CONSUMER);
    const types = ["--typeRoots", join(ROOT, "node_modules/@types"), "--types", "node"];
    output([join(ROOT, "node_modules/.bin/tsc"), "--strict", "--module", "nodenext", ...types, "main.mts"], { cwd });
    const { profile } = record([leaker]);
    expect(output(["node", "main.mjs", profile], { cwd, env: { NO_COLOR: "1" } })).toBe("3 4321 true\n");
    expect(output(["node", "-p", "Object.keys(require('tidemark')).sort().join()"], { cwd })).toBe(
      "TidemarkError,open\n",
    );
    for (const path of ["python/tidemark/py.typed", "python/spark/reduce_ranks.py", "collectors/bundle/tidemark.sh"]) {
      expect(existsSync(join(cwd, "node_modules/tidemark", path))).toBe(true);
    }
  },
);

test.runIf(hasGit)("the package installs from a git URL", () => {
  const [prefix, cwd] = [scratch(), scratch()];
  npm(["install", "--global", "--prefix", prefix, `git+file://${clone}`], cwd);
  expectToProfile([join(prefix, "bin/tidemark")], { cwd });
});
