import { accessSync, constants, statSync } from "node:fs";
import { delimiter, join } from "node:path";

export function isExecutable(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The files that execvp would try for `name`, in order. */
export function candidatesFor(name: string): string[] {
  if (name.includes("/")) return [name];
  if (name === "") return [];
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return (process.env.PATH ?? "/bin:/usr/bin").split(delimiter).map((folder) => join(folder, file));
}

export function findProgram(name: string): string | undefined {
  return candidatesFor(name).find(isExecutable);
}
