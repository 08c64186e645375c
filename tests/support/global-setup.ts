import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../src/package-root.ts";

/** Tests run today's sources, and leave nothing behind. */
export default function setup() {
  execFileSync(process.execPath, [join(PACKAGE_ROOT, "scripts/build.js")], { stdio: "inherit" });
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "tidemark-tests-")));
  chmodSync(scratch, 0o755);
  process.env.TEST_SCRATCH = scratch;
  process.env.TIDEMARK_MODELS = join(scratch, "no-models");
  return () => rmSync(scratch, { recursive: true, force: true });
}
