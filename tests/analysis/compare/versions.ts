import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { compile, ROOT, record, scratch } from "../../support/index.ts";

export const MiB = 1 << 20;
export const PEAK_BEFORE = 200 * 5000 + 100 * 20000 + 4096 + 9 * MiB;
export const PEAK_AFTER = 200 * 5000 + 300 * 10000 + 4096 + 70000 + 13 * MiB;

/** Profiles of both versions of service.c, each built in a folder of its own. */
export function recordVersions(flags: string[] = []) {
  const [before, after] = [[], ["-DLATER"]].map((defines) => {
    const source = join(scratch(), "service.c");
    copyFileSync(join(ROOT, "tests/analysis/compare/service.c"), source);
    return record([compile(source, [...defines, ...flags])]).profile;
  });
  return { before: before!, after: after! };
}
