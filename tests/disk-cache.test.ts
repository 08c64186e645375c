import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DiskCache } from "../src/disk-cache.ts";
import { scratch } from "./support/index.ts";

const filesIn = (folder: string) => readdirSync(folder).map((name) => join(folder, name));

test("a file that is changed, cut short or another key's is a miss", () => {
  const folder = scratch();
  const cache = new DiskCache(folder, 1 << 20);
  const value = new Map([[1, "one"]]);
  cache.set(["key"], value);
  expect([cache.get(["key"]), cache.get(["other"])]).toEqual([value, undefined]);
  const [file] = filesIn(folder) as [string];
  const whole = readFileSync(file);
  for (let at = 0; at < whole.length; at++) {
    for (const damaged of [whole.subarray(0, at), whole.with(at, whole[at]! ^ 1)]) {
      writeFileSync(file, damaged);
      expect(cache.get(["key"])).toBeUndefined();
    }
  }
  cache.set(["other"], "two");
  copyFileSync(filesIn(folder).find((other) => other !== file)!, file);
  expect(cache.get(["key"])).toBeUndefined();
});

test.each([
  [200_000, 10, 5],
  [10, 260, 256],
])("values of %i bytes are private, and take a bounded room", (bytes, count, kept) => {
  const folder = join(scratch(), "cache");
  const cache = new DiskCache(folder, 1 << 20);
  for (let key = 0; key < count; key++) cache.set(key, "7".repeat(bytes));
  cache.set("large", "7".repeat(1 << 19));
  expect([filesIn(folder).length, cache.get<string>(count - 1)?.length]).toEqual([kept, bytes]);
  expect([folder, ...filesIn(folder)].filter((path) => statSync(path).mode & 0o077)).toEqual([]);
});

test("a folder that cannot be made keeps nothing", () => {
  const file = join(scratch(), "file");
  writeFileSync(file, "");
  const cache = new DiskCache(join(file, "cache"), 1 << 20);
  cache.set("key", "value");
  expect(cache.get("key")).toBeUndefined();
});
