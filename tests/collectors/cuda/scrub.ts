import { basename } from "node:path";
import { CaptureFile } from "../../../src/capture/capture-file.ts";
import { placeRecords, WORD_BYTES } from "../../../src/capture/record-type.ts";
import { RECORDS, type RecordName } from "../../../src/capture/records/index.ts";

/** A path with nothing of its machine, which is still a library's, an installed package's or the user's own. */
export function neutralPath(path: string): string {
  const name = basename(path);
  if (/\.so[.\d]*$/.test(name)) return `/lib/${name}`;
  if (/^\/usr\/(include|local\/cuda)/.test(path)) return path;
  if (/\/lib\/python[\d.]+\//.test(path)) return path.slice(path.indexOf("/lib/python"));
  return /^python[\d.]*$/.test(name) ? `/bin/${name}` : `/src/${name}`;
}

/** Removes from a capture that was just recorded its paths and whatever names its machine or its GPU. */
export function scrub(data: Buffer): void {
  const capture = new CaptureFile(data, "fixture");
  const layout = placeRecords(RECORDS);
  const overwrite = (name: RecordName, field: string, bytes: number, text = ""): void => {
    const { offset } = layout.find((record) => record.name === name)!.fields.find((each) => each.name === field)!;
    for (const { ref } of capture.all(name))
      data
        .subarray(ref * WORD_BYTES + offset)
        .fill(0, 0, bytes)
        .write(text);
  };
  overwrite("Writer", "host", RECORDS.Writer.host.chars, "gpu-host");
  overwrite("Writer", "bootId", RECORDS.Writer.bootId.chars);
  overwrite("CudaDevice", "uuid", RECORDS.CudaDevice.uuid.length);

  for (const { ref, length } of capture.all("Blob")) {
    const bytes = capture.tail("Blob", ref).subarray(0, length);
    const text = bytes.toString("latin1");
    if (!/^[\0 -~]*$/.test(text)) continue;
    const neutral = text.replace(/(?<=^|\0)\/[^\0]+/g, neutralPath).slice(0, length);
    bytes.fill(0).write(neutral, "latin1");
    data.writeUInt32LE(neutral.length, ref * WORD_BYTES + 4);
  }
}
