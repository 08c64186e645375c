import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { CaptureFile } from "../../../src/capture/capture-file.ts";
import { readCaptures } from "../../../src/capture/read-captures.ts";
import { CAPTURES_FOLDER, readManifest } from "../../../src/profile/manifest.ts";
import type { Row } from "../../../src/profile/schema.ts";
import type { Recording } from "./fixtures.ts";
import { neutralPath, scrub } from "./scrub.ts";

/** Turns a raw profile into a recording, while its binaries are still here. */
export async function saveRecording(
  profile: string,
  folder: string,
  { status, stdout }: Pick<Recording, "status" | "stdout">,
) {
  const manifest = { ...readManifest(profile), jobId: basename(folder) };
  const paths = readdirSync(join(profile, CAPTURES_FOLDER))
    .map((file) => join(profile, CAPTURES_FOLDER, file))
    .filter((path) => CaptureFile.read(path).first("Process"));
  const frames: Row<"frames">[] = [];
  const add = (table: string, row: object) => table === "frames" && frames.push(row as Row<"frames">);
  await readCaptures(
    paths.map((path) => ({ path, live: false })),
    manifest,
    { add },
    () => {},
  );

  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const save = (file: string, data: Buffer | string) =>
    writeFileSync(join(folder, `${file}.gz`), gzipSync(data, { level: 9 }));
  for (const [index, path] of paths.entries()) {
    const data = readFileSync(path);
    scrub(data);
    save(`${index}.capture`, data);
  }
  const native = frames.filter(({ kind }) => kind === "native");
  const neutral = native.map((frame) => ({ ...frame, file: frame.file && neutralPath(frame.file) }));
  save("recording.json", JSON.stringify({ manifest, status, stdout, frames: neutral } satisfies Recording));
}
