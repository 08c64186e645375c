import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, normalize, resolve } from "node:path";
import { memoize } from "../memoize.ts";

/** Makes one module's source paths normal, and absolute where the file can be found. */
export function sourcePathResolver(modulePath: string): (path: string) => string {
  // A build with -ffile-prefix-map records no absolute folder. The source may lie under a folder above the binary.
  return memoize((path: string) => locateAbove(path, modulePath));
}

/** Looks for a relative path from each folder above each of the files. If it is not found, it stays relative. */
export function locateAbove(path: string, ...files: string[]): string {
  for (const file of isAbsolute(path) ? [] : files) {
    for (let folder = dirname(resolve(file)); folder !== dirname(folder); folder = dirname(folder)) {
      if (existsSync(join(folder, path))) return join(folder, path);
    }
  }
  return normalize(path);
}
