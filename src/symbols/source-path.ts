import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, normalize, resolve } from "node:path";

/** Makes one module's source paths absolute and free of `..`. */
export function sourcePathResolver(modulePath: string): (path: string) => string {
  const known = new Map<string, string>();
  return (path) => {
    if (!known.has(path)) known.set(path, isAbsolute(path) ? normalize(path) : locate(path, resolve(modulePath)));
    return known.get(path)!;
  };
}

/**
 * A build with -ffile-prefix-map records no absolute folder. The source is then looked for from each folder above the
 * binary, and failing that is placed beside it, so that a system library's sources lie in a system folder.
 */
function locate(relative: string, modulePath: string): string {
  for (let folder = dirname(modulePath); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, relative))) return join(folder, relative);
  }
  return join(dirname(modulePath), normalize(`/${relative}`));
}
