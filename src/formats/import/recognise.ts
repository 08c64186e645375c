import { UserError } from "../../errors.ts";
import { quoted } from "../../shell.ts";
import type { Importer } from "./importer.ts";
import { kineto } from "./kineto.ts";
import { nsysSqlite } from "./nsys-sqlite.ts";
import type { Input } from "./streams/input.ts";
import { torchSnapshot } from "./torch-snapshot.ts";

const IMPORTERS: Importer[] = [nsysSqlite, torchSnapshot, kineto];

/** Files that people try by mistake, by their first bytes. */
const MISTAKES: [start: string, advice: string][] = [
  ["PK\x03\x04", "a zip archive, as torch.save also writes; unpack it, and import the trace that it holds, if any"],
  ["\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first, with zstd -d"],
  ["\xfd7zXZ", "compressed with xz; unpack it first, with xz -d"],
  ["BZh", "compressed with bzip2; unpack it first, with bzip2 -d"],
  ["\x1f\x8b", "gzipped twice; unpack it once, with gzip -d"],
  ["version https://git-lfs", "a Git LFS pointer; fetch the file itself, with git lfs pull"],
];

export function importerFor(input: Input, head: Buffer): Importer {
  const importer = IMPORTERS.find(({ recognises }) => recognises(head));
  if (importer) return importer;
  const { name } = input;
  const start = head.toString("latin1");
  if (start.startsWith("NVIDIA Tegra Profiler Report") || /\.(?:nsys-rep|qdrep)(?:\.gz)?$/.test(name)) {
    throw new UserError(
      `${name} is an Nsight Systems report, which only Nsight Systems reads; run \`nsys export --type sqlite ${quoted(name)}\`, and import the .sqlite file`,
    );
  }
  if (start.startsWith("ustar", 257)) throw new UserError(`${name} is a tar archive; unpack it, and import one file`);
  const mistake = MISTAKES.find(([magic]) => start.startsWith(magic));
  if (mistake) throw new UserError(`${name} is ${mistake[1]}`);
  throw input.foreign(start.trim() === "" ? "empty" : "of no format that Tidemark imports");
}
