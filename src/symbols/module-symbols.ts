import { setMaxListeners } from "node:events";
import { basename } from "node:path";
import pLimit from "p-limit";
import { offsetName } from "../unnamed-code.ts";
import { Demangler } from "./demangler.ts";
import { fortranName, tidyName, withoutCloneSuffix } from "./names.ts";
import { readModule } from "./read-module.ts";
import { sourcePathResolver } from "./source-path.ts";
import { type ModuleIdentity, type ModuleSymbols, reasonOf, type Warn } from "./types.ts";

export type { ModuleIdentity, ModuleSymbols } from "./types.ts";

/** Each holds descriptors and expanded sections until it is read. */
const MODULES_OPEN_AT_ONCE = 2;

/** Turns addresses into functions and lines, and lists variables. Any number of reads may be under way at once. */
export class Symbolizer {
  private readonly limit = pLimit(MODULES_OPEN_AT_ONCE);
  private readonly closing = new AbortController();
  private readonly demangler = new Demangler(this.closing.signal);

  constructor() {
    setMaxListeners(0, this.closing.signal);
  }

  /**
   * `addresses` are ELF virtual addresses inside call instructions. A file that cannot be used gives module+offset
   * and a warning, never a rejection. With no addresses there are no warnings.
   */
  async read(module: ModuleIdentity, addresses: number[]): Promise<ModuleSymbols> {
    const warnings: ModuleSymbols["warnings"] = [];
    const warn: Warn = (code, problem) => {
      if (addresses.length > 0) warnings.push({ code, message: `${module.path} ${problem}` });
    };
    const sorted = [...new Set(addresses)].sort((a, b) => a - b);
    const raw = await this.limit(() => readModule(module, sorted, warn, this.closing.signal));

    const symbols = [...raw.frames.flat().map((frame) => frame.function), ...raw.variables.map(({ name }) => name)];
    const names = await this.readableNames(symbols, warn);
    const resolvePath = sourcePathResolver(module.path);
    const framesAt = new Map(sorted.map((address, index) => [address, raw.frames[index]!]));
    return {
      frames: addresses.map((address) =>
        framesAt.get(address)!.map((frame) => ({
          function: names.get(frame.function) || offsetName(basename(module.path), address),
          file: frame.file && resolvePath(frame.file),
          line: frame.line,
        })),
      ),
      variables: raw.variables.map(({ kind, name, bytes, file, line }) => {
        return { kind, name: names.get(name)!, bytes, file: file && resolvePath(file), line };
      }),
      dataBytes: raw.dataBytes,
      warnings,
    };
  }

  /** Stops any tool that is still running. */
  async close(): Promise<void> {
    this.closing.abort();
  }

  private async readableNames(symbols: string[], warn: Warn): Promise<Map<string, string>> {
    const plain = [...new Set(symbols)].map((symbol) => [symbol, withoutCloneSuffix(symbol)] as const);
    try {
      await this.demangler.learn(plain.map(([, name]) => name));
    } catch (error) {
      warn("names-mangled", `has its names left mangled: ${reasonOf(error)}`);
    }
    return new Map(
      plain.map(([symbol, name]) => [symbol, fortranName(name) ?? tidyName(this.demangler.demangled(name))]),
    );
  }
}
