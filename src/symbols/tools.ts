import { execFile } from "node:child_process";
import { accessSync, constants, readdirSync, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";

const DEFAULT_TIMEOUT_SECONDS = 120;
const LARGEST_OUTPUT_BYTES = 1 << 28;

export interface Tool {
  name: string;
  path: string;
}

function searchPath(): string[] {
  return (process.env.PATH ?? "").split(delimiter).filter(Boolean);
}

export function findProgram(name: string): Tool | null {
  for (const folder of name.includes("/") ? ["."] : searchPath()) {
    const path = resolve(folder, name);
    try {
      accessSync(path, constants.X_OK);
      if (statSync(path).isFile()) return { name: basename(name), path };
    } catch {
      // Not in this folder.
    }
  }
  return null;
}

/** Distributions install LLVM's tools as NAME-17, often without the plain name. */
export function findLlvmProgram(name: string): Tool | null {
  const plain = findProgram(name);
  if (plain) return plain;
  const versions = searchPath().flatMap((folder) => {
    try {
      return readdirSync(folder).flatMap((entry) => entry.match(`^${name}-(\\d+)$`)?.[1] ?? []);
    } catch {
      return [];
    }
  });
  return versions.length > 0 ? findProgram(`${name}-${Math.max(...versions.map(Number))}`) : null;
}

/** The external symbolizers, best first. TIDEMARK_SYMBOLIZER names the only one to use. */
export function findSymbolTools(): Tool[] {
  const chosen = process.env.TIDEMARK_SYMBOLIZER;
  const tools = chosen ? [findProgram(chosen)] : [findLlvmProgram("llvm-symbolizer"), findProgram("addr2line")];
  return tools.filter((tool) => tool !== null);
}

export function findSymbolTool(): Tool | null {
  return findSymbolTools()[0] ?? null;
}

/** Resolves to the tool's output. Rejects if it fails, crashes or runs out of time. */
export function runTool(tool: Tool, args: string[], input: string | Buffer, signal: AbortSignal): Promise<Buffer> {
  const seconds = Number(process.env.TIDEMARK_SYMBOLIZER_TIMEOUT) || DEFAULT_TIMEOUT_SECONDS;
  // No debuginfod, so no network; no preloaded collector; no options or language that change the output.
  const { DEBUGINFOD_URLS, LD_PRELOAD, LLVM_SYMBOLIZER_OPTS, ...inherited } = process.env;
  const env = { ...inherited, LC_ALL: "C" };
  const limits = { timeout: Math.ceil(seconds * 1000), maxBuffer: LARGEST_OUTPUT_BYTES, signal };
  return new Promise((succeed, fail) => {
    const options = { ...limits, env, encoding: "buffer", killSignal: "SIGKILL" } as const;
    const child = execFile(tool.path, args, options, (error, output) => {
      if (!error) return succeed(output);
      const outcome = error.killed ? `did not finish in ${seconds} s` : `failed with ${error.signal ?? error.code}`;
      fail(new Error(`${tool.name} ${outcome}`));
    });
    // A tool that dies early breaks the pipe; its exit status tells why.
    child.stdin?.on("error", () => {}).end(input);
  });
}
