import { closeSync, constants, fstatSync, openSync, realpathSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { crc32 } from "node:zlib";
import { type Bytes, bytesInFile, readUpTo, stringAt } from "./elf/bytes.ts";
import { ElfFile } from "./elf/elf-file.ts";
import { type ModuleIdentity, reasonOf, type Warn } from "./types.ts";

const CHECKSUM_CHUNK_BYTES = 1 << 22;

export interface OpenElf {
  path: string;
  elf: ElfFile;
}

/** The files that describe one module, each checked to belong to the code that ran. */
export class ModuleFiles {
  readonly binary: OpenElf | null = null;
  /** The file with the DWARF or the full symbol table: the binary itself, or a separate one. */
  readonly debug: OpenElf | null;
  private readonly descriptors: number[] = [];

  constructor(module: ModuleIdentity, warn: Warn) {
    let problem: Parameters<Warn> | undefined;
    try {
      const { elf, descriptor } = this.open(module.path);
      if (isSameFile(module, elf, descriptor)) this.binary = { path: resolve(module.path), elf };
      else problem = ["binary-changed", "was rebuilt or replaced after it was loaded"];
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") {
        problem = ["binary-unreadable", `cannot be read (${reasonOf(error)})`];
      } else if (!isKernelProvided(module.path)) problem = ["binary-missing", "no longer exists"];
    }
    this.debug = this.binary?.elf.hasDwarf ? this.binary : this.findDebugFile(module, warn);
    if (problem && !this.debug) warn(problem[0], `${problem[1]}, so its code is shown as offsets`);
  }

  /** The file stays open until `close`. */
  open(path: string): { elf: ElfFile; descriptor: number } {
    // Without O_NONBLOCK, a FIFO at this path would hang the open.
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    this.descriptors.push(descriptor);
    return { elf: new ElfFile(bytesInFile(descriptor, fstatSync(descriptor).size)), descriptor };
  }

  close(): void {
    for (const descriptor of this.descriptors.splice(0)) closeSync(descriptor);
  }

  private findDebugFile(module: ModuleIdentity, warn: Warn): OpenElf | null {
    const link = this.binary && debugLink(this.binary.elf);
    const buildId = module.buildId?.toLowerCase();
    if (!buildId && !link) return null;
    const paths = [
      ...(buildId ? debugFolders().map((root) => buildIdPath(root, buildId)) : []),
      ...linkedPaths(module.path, link?.name ?? `${basename(module.path)}.debug`),
    ];
    let rejected: string | undefined;
    for (const path of paths) {
      try {
        const { elf } = this.open(path);
        if (buildId ? elf.buildId === buildId : checksum(elf.bytes) === link?.checksum) return { path, elf };
        rejected = `${path} is from another build`;
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException;
        if (code !== "ENOENT" && code !== "ENOTDIR") rejected = `${path} cannot be read (${reasonOf(error)})`;
      }
    }
    if (rejected && link) warn("debug-file-mismatch", `has no source lines: its debug file ${rejected}`);
    return null;
  }
}

function isKernelProvided(path: string): boolean {
  return !isAbsolute(path) && /^(linux-(vdso|gate)|\[|$)/.test(path);
}

function isSameFile(module: ModuleIdentity, elf: ElfFile, descriptor: number): boolean {
  if (module.buildId) return elf.buildId === module.buildId.toLowerCase();
  if (module.fileBytes === 0) return true;
  const { size, mtimeNs } = fstatSync(descriptor, { bigint: true });
  const modifiedNs = BigInt(module.modifiedSeconds) * 1_000_000_000n + BigInt(module.modifiedNs);
  return Number(size) === module.fileBytes && mtimeNs === modifiedNs;
}

function debugFolders(): string[] {
  const extra = (process.env.TIDEMARK_DEBUG_DIRS ?? "").split(delimiter).filter(Boolean);
  return [...extra.map((folder) => resolve(folder)), "/usr/lib/debug"];
}

function buildIdPath(root: string, buildId: string): string {
  return join(root, ".build-id", buildId.slice(0, 2), `${buildId.slice(2)}.debug`);
}

/** Where GDB looks for a .gnu_debuglink, from both the path as loaded and the one behind its symbolic links. */
function linkedPaths(binary: string, name: string): string[] {
  const own = new Set([resolve(binary)]);
  try {
    own.add(realpathSync.native(binary));
  } catch {
    // The debug file may have outlived the binary.
  }
  return [...own]
    .map((path) => dirname(path))
    .flatMap((folder) => [folder, join(folder, ".debug"), ...debugFolders().map((root) => join(root, folder))])
    .map((folder) => join(folder, name))
    .filter((path) => !own.has(path));
}

function debugLink(elf: ElfFile): { name: string; checksum: number } | null {
  const section = elf.section(".gnu_debuglink");
  if (!section) return null;
  const contents = elf.contents(section);
  return { name: stringAt(contents, 0), checksum: contents.read(contents.size - 4, 4).readUInt32LE(0) };
}

function checksum(bytes: Bytes): number {
  let sum = 0;
  for (let offset = 0; offset < bytes.size; offset += CHECKSUM_CHUNK_BYTES) {
    sum = crc32(readUpTo(bytes, offset, CHECKSUM_CHUNK_BYTES), sum);
  }
  return sum;
}
