import { basename } from "node:path/posix";

/** `path` is that of the library that served malloc. */
export function isGlibc(path: string | null): boolean {
  return /^libc(?:-[\d.]+)?\.so/.test(basename(path ?? ""));
}

export function allocatorName(path: string): string {
  if (isGlibc(path)) return "glibc malloc";
  return /(?:je|tc|mi|tbb)malloc/.exec(basename(path))?.[0] ?? `malloc of ${basename(path)}`;
}
