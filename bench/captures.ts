/** Large profiles, made by copying what real runs recorded. */
import { copyFileSync, linkSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { CaptureFile } from "../src/capture/capture-file.ts";
import { WORD_BYTES } from "../src/capture/record-type.ts";
import type { RecordName } from "../src/capture/records/index.ts";
import { PACKAGE_ROOT } from "../src/package-root.ts";
import { writeManifest } from "../src/profile/manifest.ts";

function offsetOf(capture: CaptureFile, record: RecordName, field: string): number | undefined {
  return capture.layout.records.get(record)?.fields.find(({ name }) => name === field)?.offset;
}

const positionOf = (
  capture: CaptureFile,
  record: RecordName,
  field: string,
  ref = capture.first(record)!.ref,
): number => ref * WORD_BYTES + offsetOf(capture, record, field)!;

function makeEmpty(profile: string): void {
  rmSync(profile, { recursive: true, force: true });
  mkdirSync(join(profile, "captures"), { recursive: true });
}

/** An unfinished job of `ranks`, as if it had run on each of `hosts`. */
export function copyOverHosts(job: string, ranks: number, hosts: number, target: string): void {
  makeEmpty(target);
  copyFileSync(join(job, "manifest.json"), join(target, "manifest.json"));
  for (const name of readdirSync(join(job, "captures"))) {
    const data = readFileSync(join(job, "captures", name));
    const capture = new CaptureFile(data, name);
    const rankAt = positionOf(capture, capture.first("Process") ? "Process" : "Run", "rank");
    const rank = data.readInt32LE(rankAt);
    for (let host = 0; host < hosts; host++) {
      for (const field of ["host", "bootId"]) data.write(`node${host}\0`, positionOf(capture, "Writer", field));
      data.writeInt32LE(host * ranks + rank, rankAt);
      writeFileSync(join(target, "captures", `node${host}-${name}`), data);
    }
  }
}

/** Finishing the copy leaves the captures of the first. */
export function linkedCopy(profile: string, copy: string): void {
  makeEmpty(copy);
  const captures = readdirSync(join(profile, "captures")).map((name) => join("captures", name));
  for (const name of ["manifest.json", ...captures]) linkSync(join(profile, name), join(copy, name));
}

const TRAINING = join(PACKAGE_ROOT, "tests/collectors/cuda/fixtures/training");
const EVENTS: RecordName[] = [
  "CudaCall",
  "CudaKernel",
  "CudaCopy",
  "CudaMemset",
  "CudaOperands",
  "CudaHash",
  "CudaRange",
];

/** A PyTorch run that was recorded on a GPU, as if it had gone on until it had about `events`. Returns its kernels. */
export function repeatGpuRun(events: number, target: string): number {
  const unpacked = (file: string): Buffer => gunzipSync(readFileSync(join(TRAINING, file)));
  const data = unpacked("0.capture.gz");
  const capture = new CaptureFile(data, TRAINING);
  const records = EVENTS.flatMap((name) => Array.from(capture.refs(name), (ref) => ({ name, ref })));
  const laps = Math.ceil(events / records.length);
  const lapNs = capture.first("Process")!.clock[1]!;
  const lapCalls = Math.max(...capture.column("CudaCall", "call"));
  const steps = { startNs: lapNs, endNs: lapNs, call: lapCalls };

  const parts = records.map(({ ref }) =>
    data.subarray(ref * WORD_BYTES, (ref + data.readUInt16LE(ref * WORD_BYTES + 2)) * WORD_BYTES),
  );
  const lap = Buffer.concat(parts);
  const advances: [at: number, step: bigint][] = [];
  for (let index = 0, start = 0; index < records.length; start += parts[index++]!.length) {
    for (const [field, step] of Object.entries(steps)) {
      const offset = offsetOf(capture, records[index]!.name, field);
      if (offset !== undefined && lap.readBigUInt64LE(start + offset) !== 0n)
        advances.push([start + offset, BigInt(step)]);
    }
  }
  const later = Array.from({ length: laps - 1 }, () => {
    for (const [at, step] of advances) lap.writeBigUInt64LE(lap.readBigUInt64LE(at) + step, at);
    return Buffer.from(lap);
  });

  const clockAt = positionOf(capture, "Process", "clock");
  const totals = [...capture.refs("CudaTotal")].flatMap((ref) =>
    ["count", "bytes", "timeNs"].map((field) => positionOf(capture, "CudaTotal", field, ref)),
  );
  for (const at of [clockAt, clockAt + 8, ...totals])
    data.writeBigUInt64LE(data.readBigUInt64LE(at) * BigInt(laps), at);
  makeEmpty(target);
  writeManifest(target, JSON.parse(unpacked("recording.json.gz").toString()).manifest);
  writeFileSync(join(target, "captures/0.capture"), Buffer.concat([data, ...later]));
  return laps * capture.refs("CudaKernel").length;
}
