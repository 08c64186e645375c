import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

export function hasDesktop(): boolean {
  return process.platform in OPENERS || Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);
}

/** Every user can read a command line, so the browser gets a private file that leads to the address and its token. */
export function openBrowser(url: string): void {
  const folder = mkdtempSync(join(tmpdir(), "tidemark-view-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const file = join(folder, "open.html");
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0;url=${url}">`, { mode: 0o600 });
  const opener = OPENERS[process.platform] ?? "xdg-open";
  // Where there is no opener, the address is on the screen.
  spawn(opener, [file], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
