/** A fault in the user's input or machine. Its message is one line that names the cause and the remedy. */
export class UserError extends Error {}

/** The `code` of a failed system call, such as ENOENT. */
export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** For work whose failure needs no explaining: it then gives undefined. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
