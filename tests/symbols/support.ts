import { readFileSync, statSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { type ModuleIdentity, type ModuleSymbols, Symbolizer } from "../../src/symbols/module-symbols.ts";
import type { SourcePlace } from "../../src/symbols/types.ts";
import { execute, output, ROOT, scratch } from "../support/index.ts";

export const PROGRAMS = join(ROOT, "tests/symbols/programs");

let probeObject: string | undefined;

/** Links a source of programs/, or one given by its path, with probe.c. Everything it writes is beside the result. */
export function build(compiler: string, source: string, flags: string[] = [], folder = scratch()): string {
  if (!probeObject) {
    probeObject = join(scratch(), "probe.o");
    output(["gcc", "-O2", "-fPIC", "-D_GNU_SOURCE", "-c", join(PROGRAMS, "probe.c"), "-o", probeObject]);
  }
  const program = join(folder, basename(source, extname(source)));
  const noTailCalls = "-fno-optimize-sibling-calls";
  const common = {
    rustc: ["-O", "-g", `-Clink-arg=${probeObject}`, "-Clink-arg=-lc"],
    nvcc: ["-O2", "-g", "-Xcompiler", noTailCalls, probeObject],
  }[compiler] ?? ["-O2", "-g", noTailCalls, probeObject];
  const path = source.startsWith("/") ? source : join(PROGRAMS, source);
  output([compiler, path, ...common, ...flags, "-o", program], { cwd: folder });
  return program;
}

/** What a collector would record of the file now. */
export function identify(path: string): ModuleIdentity {
  const { size, mtimeNs } = statSync(path, { bigint: true });
  return {
    path,
    buildId: execute(["readelf", "-n", path]).stdout.match(/Build ID: (\w+)/)?.[1] ?? null,
    fileBytes: Number(size),
    modifiedSeconds: Number(mtimeNs / 1_000_000_000n),
    modifiedNs: Number(mtimeNs % 1_000_000_000n),
  };
}

/** Runs a program, and gives the addresses of its calls to `probe` in the order of their numbers. */
export function probedAddresses(program: string): number[] {
  const calls = output([program]).trim().split("\n");
  return calls.sort().map((call) => Number(call.split(" ")[1]));
}

export function read(module: ModuleIdentity, addresses: number[]): Promise<ModuleSymbols> {
  return new Symbolizer().read(module, addresses);
}

export function symbolize(program: string): Promise<ModuleSymbols> {
  return read(identify(program), probedAddresses(program));
}

/** The `@mark` in the comment on that line of that file, so that one comparison checks both. */
export function markAt({ file, line }: SourcePlace): string {
  if (!file || !line) return "?";
  return readFileSync(file, "utf8").split("\n")[line - 1]?.match(/@\w+/)?.[0] ?? `${file}:${line}`;
}

/** For each address, "inner @mark < outer @mark". */
export function stacks({ frames }: ModuleSymbols): string[] {
  return frames.map((stack) => stack.map((frame) => `${frame.function} ${markAt(frame)}`).join(" < "));
}

export const PLAIN_STACKS = ["leaf @leaf < middle @middle < exported @exported", "hidden @hidden", "main @cold"];
export const PLAIN_WITHOUT_LINES = ["exported ?", "hidden ?", "main ?"];

export function asOffsets(program: string, addresses: number[]): string[] {
  return addresses.map((address) => `${basename(program)}+0x${address.toString(16)} ?`);
}

export function codes({ warnings }: ModuleSymbols): string[] {
  return warnings.map(({ code }) => code);
}
