import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CaptureFile } from "../../capture/capture-file.ts";
import { HOW_TO_ALLOW_PERF, HOW_TO_GET_ZYDIS } from "../../capture/tables/numa/notices.ts";
import { UserError } from "../../errors.ts";
import { PACKAGE_ROOT } from "../../package-root.ts";
import { CAPTURES_FOLDER } from "../../profile/manifest.ts";
import type { Progress } from "../../progress.ts";
import type { Check } from "../check.ts";
import { buildNumaCollector } from "./build.ts";
import { findZydis } from "./zydis.ts";

/** What the kernel allows shows only when the collector asks for it. */
function trialCapture(): CaptureFile | undefined {
  const profile = mkdtempSync(join(tmpdir(), "tidemark-doctor-"));
  try {
    const words = ["run", "--raw", "--trace", "numa", "-o", profile, "--", "sh", "-c", ":"];
    if (spawnSync(join(PACKAGE_ROOT, "bin/tidemark"), words).status !== 0) return undefined;
    const folder = join(profile, CAPTURES_FOLDER);
    return readdirSync(folder)
      .map((name) => CaptureFile.read(join(folder, name)))
      .find((capture) => capture.first("NumaSetup"));
  } finally {
    rmSync(profile, { recursive: true, force: true });
  }
}

async function samplingCheck(core: string, progress: Progress): Promise<Omit<Check, "name">> {
  try {
    await buildNumaCollector(core, false, progress);
  } catch (error) {
    if (error instanceof UserError) return { status: "warning", detail: error.message };
    throw error;
  }
  const capture = trialCapture();
  const setup = capture?.first("NumaSetup");
  if (!capture || !setup)
    return { status: "warning", detail: "a trial run with --trace numa failed; please report it" };
  const nodes = [...capture.all("NumaNode")].length;
  const limits = [
    setup.timer && `perf events are denied, so first touches will be estimated; ${HOW_TO_ALLOW_PERF}`,
    setup.placementDenied && nodes > 1 && "move_pages is denied, so where pages lie will be estimated",
  ].filter(Boolean);
  const machine = nodes > 1 ? `${nodes} nodes` : "1 node, so use --simulate-nodes";
  return { status: limits.length > 0 ? "warning" : "ok", detail: [machine, ...limits].join("; ") };
}

/** The lines of `doctor`. None of them fails, since all else works without NUMA. */
export async function numaChecks(core: string, progress: Progress): Promise<Check[]> {
  const zydis = findZydis();
  const decoder: Omit<Check, "name"> = zydis
    ? { status: "ok", detail: `Zydis ${zydis.version}: ${zydis.library}` }
    : { status: "warning", detail: `Zydis 4 was not found, so --trace numa samples no accesses; ${HOW_TO_GET_ZYDIS}` };
  return [
    { name: "numa", ...(await samplingCheck(core, progress)) },
    { name: "decoder", ...decoder },
  ];
}
