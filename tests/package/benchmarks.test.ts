import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { output, ROOT, scratch } from "../support/index.ts";

test("the GPU benchmark runs Python with the allocator that users have", () => {
  const folder = scratch();
  const python = `#!/bin/sh\n[ "$PYTHONMALLOC" = malloc ] && echo '{"stepMs": 9}' || echo '{"stepMs": 2}'\n`;
  writeFileSync(join(folder, "python3"), python, { mode: 0o755 });
  const env = { ...process.env, PATH: `${folder}:${process.env.PATH}`, PYTHONMALLOC: "malloc" };
  const bench = ["node", "scripts/run-typescript.js", "bench/main.ts", "gpu", "--rounds", "1"];
  expect(output(bench, { cwd: ROOT, env })).toMatch(/^median +2\.00 +2\.00 /m);
});

test("the benchmark of many allocations finds its counts exact", () => {
  const bench = ["node", "scripts/run-typescript.js", "bench/main.ts", "allocations", "--small", "--rounds", "1"];
  expect(output(bench, { cwd: ROOT })).toContain("first report");
});
