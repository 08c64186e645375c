/**
 * As dist/NAME.cjs it starts dist/NAME.bin, which holds an entry's V8 code cache and then its source. Compiling would take
 * longer than running it. Another version of V8 rejects the cache, and compiles as usual.
 */
import { readFileSync } from "node:fs";
import { Script } from "node:vm";

const filename = __filename.replace(/cjs$/, "bin");
const image = readFileSync(filename);
const sourceStart = 4 + image.readUInt32LE(0);
const script = new Script(image.toString("latin1", sourceStart), {
  filename,
  cachedData: image.subarray(4, sourceStart),
});
script.runInThisContext()(require, filename);
