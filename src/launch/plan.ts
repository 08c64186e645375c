import { existsSync, rmSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { candidatesFor, findProgram, isExecutable } from "../find-program.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import { type Claim, claimNewProfile, claimProfile } from "../profile/claim.ts";
import { readManifest } from "../profile/manifest.ts";
import type { Progress } from "../progress.ts";
import { exportsOf, quoted } from "../shell.ts";
import { heapCollector, supervisor } from "./collectors/artefacts.ts";
import { ensureBuilt } from "./collectors/build.ts";
import { collectorVariables } from "./environment.ts";
import { handOverEnvironment } from "./handover.ts";
import { currentJob, type Job } from "./job.ts";
import { makeScratch } from "./scratch.ts";
import type { Settings } from "./settings.ts";

export interface Recording {
  settings: Settings;
  output?: string;
  force: boolean;
}

export interface Run extends Recording {
  command: string[];
  raw: boolean;
  scratch?: string;
  /** The shell that runs bin/tidemark, and will become the supervisor. */
  shellPid: string;
}

/** A shell's status and our words for a program that cannot start. Asked early, so that --force removes nothing. */
function whyNotStartable(name: string): [status: number, message: string] | undefined {
  // Node cannot spell a path that is not UTF-8, so the supervisor judges those.
  if (findProgram(name) !== undefined || `${name}${process.env.PATH}`.includes("\uFFFD")) return undefined;
  const found = candidatesFor(name).find(existsSync);
  if (found !== undefined && statSync(found).isDirectory()) return [126, `${found} is a folder; name a program`];
  if (found !== undefined)
    return [126, `${found} is not executable; run chmod +x on it, or name its interpreter first`];
  if (name.includes("/")) return [127, `${name} does not exist; check the path`];
  return [
    127,
    `${quoted(name)}: command not found; ${isExecutable(name) ? `write ./${name}` : "check its name and PATH"}`,
  ];
}

function localTimestamp(): string {
  const now = new Date();
  const local = new Date(now.getTime() - now.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
}

const fileNamePart = (text: string): string =>
  text
    .replace(/[^\w.+-]+/g, "_")
    .replace(/^[.-]+/, "")
    .slice(0, 80);

async function claimFolder(run: Run, job: Job): Promise<{ folder: string; created: boolean }> {
  const claim: Claim = { jobId: job.id, trace: run.settings.trace, force: run.force };
  const program = fileNamePart(basename(run.command[0]!));
  // Ranks start at different times, so they agree on a name by their job's id.
  const folder = run.output ?? (job.shared ? `${program}-${fileNamePart(job.id)}.tidemark` : undefined);
  if (folder !== undefined) return { folder, created: await claimProfile(folder, claim) };
  return { folder: await claimNewProfile(`${program}-${localTimestamp()}`, claim), created: true };
}

/** Shell commands for bin/tidemark, whose "$@" ends with the program's words. They never pass through Node's strings. */
export async function planRun(run: Run, progress: Progress): Promise<string> {
  const refusal = whyNotStartable(run.command[0]!);
  if (refusal !== undefined) return `printf '%s\\n' ${quoted(`tidemark: ${refusal[1]}`)} >&2; exit ${refusal[0]}\n`;

  const [library, supervisorPath] = await ensureBuilt([heapCollector(), supervisor()], progress);
  const variables = await collectorVariables(library!, run.settings, "here", progress, run.command[0]);
  const job = currentJob(process.env);
  const scratch = run.scratch === undefined ? undefined : makeScratch(run.scratch);
  const { folder, created } = await claimFolder(run, job).catch((error) => {
    if (scratch !== undefined) rmSync(scratch, { recursive: true });
    throw error;
  });

  variables.TIDEMARK_PROFILE_ID = readManifest(folder).id;
  const shownFolder = folder.startsWith("-") ? `./${folder}` : folder;
  const words = [supervisorPath!, "--profile", shownFolder];
  if (scratch !== undefined) words.push("--scratch", scratch);
  if (!job.shared) words.push("--if-unstarted", created ? "remove" : "empty");
  if (job.shared && !run.raw) words.push("--hint", `read the profile with: tidemark report ${quoted(shownFolder)}`);
  if (!job.shared && !run.raw) words.push("--reporter", join(PACKAGE_ROOT, "bin/tidemark"));
  return [
    exportsOf(handOverEnvironment(run.shellPid, { ...variables, TIDEMARK_PROFILE: scratch ?? resolve(folder) })),
    `shift $(($# - ${run.command.length}))\n`,
    `exec ${words.map(quoted).join(" ")} -- "$@"\n`,
  ].join("");
}

/** Shell commands that have whatever starts next recorded into `output`. */
export async function planExports(
  { settings, output, force }: Required<Recording>,
  progress: Progress,
): Promise<string> {
  const [library] = await ensureBuilt([heapCollector()], progress);
  const variables = await collectorVariables(library!, settings, "anywhere", progress);
  await claimProfile(output, { jobId: currentJob(process.env).id, trace: settings.trace, force });
  variables.TIDEMARK_PROFILE_ID = readManifest(output).id;
  const changes = Object.entries({ TIDEMARK_PROFILE: resolve(output), ...variables });
  return exportsOf(Object.fromEntries(changes.filter(([name, value]) => value !== undefined || name in process.env)));
}
