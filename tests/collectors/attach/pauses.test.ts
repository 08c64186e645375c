// How long an attach stops a real PyTorch, whose CPU tensors stand in for a GPU's.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../support/index.ts";
import { sql, summary } from "../heap/support.ts";
import { PYTHON, standInVariables } from "../pools/pytorch.ts";
import { attached, canAttach, started } from "./support.ts";

const TRAINING = join(ROOT, "tests/collectors/attach/programs/training.py");

// A busy machine may hold up any one scan, so it is tried again.
test.runIf(canAttach && existsSync(PYTHON))("no scan takes 100 ms, and a leak is named", { retry: 2 }, async () => {
  const { pid, ask } = await started([PYTHON, TRAINING], { env: standInVariables() });
  const { profile, detach } = await attached(pid, ["--raw"]);
  await ask("l");
  await new Promise((resolve) => setTimeout(resolve, 600));
  await ask("r");
  await detach();
  const scans = await sql(profile, "SELECT cause, max(duration_ns) < 1e8 AS brief FROM scans GROUP BY 1 ORDER BY 1");
  expect(scans).toEqual(["detach", "failure", "pool"].map((cause) => ({ cause, brief: true })));
  expect((await summary(profile)).findings).toContainEqual(
    expect.objectContaining({ rule: "growth", function: "leak", line: 22, holder: "__main__.seen[]" }),
  );
});
