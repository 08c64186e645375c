import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, normalize, resolve } from "node:path";
import { memoize } from "../memoize.ts";

/** Makes one module's source paths normal, and absolute where the file can be found. */
export function sourcePathResolver(modulePath: string): (path: string) => string {
  return memoize((path: string) => (isAbsolute(path) ? normalize(path) : locate(path, resolve(modulePath))));
}

/** A build with -ffile-prefix-map records no absolute folder. The source may lie under a folder above the binary. */
function locate(relative: string, modulePath: string): string {
  for (let folder = dirname(modulePath); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, relative))) return join(folder, relative);
  }
  return normalize(relative);
}
