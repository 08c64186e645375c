import { UserError } from "../errors.ts";

export function requireLinux(): void {
  if (process.platform === "linux") return;
  throw new UserError("recording needs Linux; record there, and copy the profile's folder here to read it");
}

/** The CUDA and NUMA collectors hold machine code, and read registers. */
export function whyOnlyHeap(): string | undefined {
  return process.arch === "x64" ? undefined : `on ${process.arch} only host memory is recorded; use --trace heap`;
}

export function requireX86(): void {
  const unsupported = whyOnlyHeap();
  if (unsupported) throw new UserError(unsupported);
}
