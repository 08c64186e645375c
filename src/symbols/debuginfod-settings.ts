/** The variables of debuginfod's clients, as debuginfod-find(1) gives them. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export function debuginfodUrls(): string[] {
  // Words such as ima:enforcing are settings, and no servers.
  return (process.env.DEBUGINFOD_URLS ?? "").split(/\s+/).filter((word) => word && !word.startsWith("ima:"));
}

export function debuginfodCachePath(buildId: string): string {
  const { DEBUGINFOD_CACHE_PATH, XDG_CACHE_HOME } = process.env;
  const cache = DEBUGINFOD_CACHE_PATH || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "debuginfod_client");
  return resolve(cache, buildId, "debuginfo");
}
