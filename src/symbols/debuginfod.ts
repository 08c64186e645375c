/** Fetches debug files from the servers in DEBUGINFOD_URLS, into the cache that elfutils and GDB use too. */
import { randomUUID } from "node:crypto";
import { createWriteStream, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import { makeFolder } from "../make-folder.ts";
import type { Progress } from "../progress.ts";
import { debuginfodCachePath, debuginfodUrls } from "./debuginfod-settings.ts";
import { alternateLink, buildIdOfFile, ModuleFiles } from "./module-files.ts";
import { type ModuleIdentity, reasonOf } from "./types.ts";

const DOWNLOADS_AT_ONCE = 4;
/** The default of DEBUGINFOD_TIMEOUT. */
const SILENT_SECONDS = 90;

/** Fetches what these modules lack here, for `ModuleFiles` to find. Returns what went wrong; a file that no server has is no fault. */
export async function downloadDebugFiles(modules: ModuleIdentity[], progress: Progress): Promise<string[]> {
  const servers = new Servers(debuginfodUrls());
  if (servers.urls.size === 0) return [];
  let done = 0;
  await pLimit(DOWNLOADS_AT_ONCE).map(modules, async (module) => {
    const own = lackingBuildId(module);
    // The module's own file may name a second one, which dwz made.
    const shared = own && (await servers.download(own)) ? lackingBuildId(module) : undefined;
    if (shared && shared !== own) await servers.download(shared);
    progress("Fetching debug files", ++done, modules.length);
  });
  return [...servers.problems];
}

function lackingBuildId(module: ModuleIdentity): string | undefined {
  const files = new ModuleFiles(module, () => {});
  try {
    if (!files.debug?.elf.hasDwarf) return module.buildId ?? undefined;
    const link = alternateLink(files.debug.elf);
    return link && !files.openByBuildId(link.buildId, link.name, files.debug.path) ? link.buildId : undefined;
  } catch {
    // Reading the module reports the damage.
    return undefined;
  } finally {
    files.close();
  }
}

class Servers {
  readonly urls: Set<string>;
  readonly problems = new Set<string>();

  constructor(urls: string[]) {
    this.urls = new Set(urls);
  }

  async download(buildId: string): Promise<boolean> {
    // It comes from a profile, and goes into a URL and a path.
    if (!/^[0-9a-f]+$/.test(buildId)) return false;
    const path = debuginfodCachePath(buildId);
    const draft = `${path}.${randomUUID()}`;
    for (const url of this.urls) {
      try {
        if (!(await this.save(url, buildId, draft))) continue;
        if (buildIdOfFile(draft) !== buildId) throw new Error(`it sent another file for the build id ${buildId}`);
        renameSync(draft, path);
        return true;
      } catch (error) {
        // The rest of a URL may hold a password.
        const server = URL.canParse(url) ? new URL(url).host : "";
        const reason = server ? reasonOf((error as Error).cause ?? error) : "it is not an http or https URL";
        this.problems.add(`cannot fetch debug files from ${server || "an entry of DEBUGINFOD_URLS"}: ${reason}`);
      } finally {
        rmSync(draft, { force: true });
      }
    }
    return false;
  }

  /** False if the server does not have it. One that cannot be reached, or falls silent, is not asked again. */
  private async save(server: string, buildId: string, path: string): Promise<boolean> {
    const seconds = Number(process.env.DEBUGINFOD_TIMEOUT ?? SILENT_SECONDS);
    const silence = new AbortController();
    const timer =
      seconds > 0
        ? setTimeout(() => silence.abort(new Error(`it sent nothing for ${seconds} s`)), seconds * 1000)
        : undefined;
    let response: Response | undefined;
    try {
      response = await request(server, buildId, silence.signal);
      if (!response.ok) {
        await response.body?.cancel();
        if (response.status === 404) return false;
        throw new Error(`it answered with the status ${response.status}`);
      }
      const { body } = response;
      makeFolder(dirname(path));
      await pipeline(async function* () {
        for await (const part of body ?? []) {
          timer?.refresh();
          yield part;
        }
      }, createWriteStream(path));
      return true;
    } finally {
      clearTimeout(timer);
      if (!response || silence.signal.aborted) this.urls.delete(server);
    }
  }
}

function request(server: string, buildId: string, signal: AbortSignal): Promise<Response> {
  const url = new URL(`${server.replace(/\/+$/, "")}/buildid/${buildId}/debuginfo`);
  const login = decodeURIComponent(`${url.username}:${url.password}`);
  const headers = url.username ? { authorization: `Basic ${Buffer.from(login).toString("base64")}` } : undefined;
  url.username = url.password = "";
  return fetch(url, { headers, signal });
}
