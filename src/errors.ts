/** A fault in the user's input or machine. Its message is one line that names the cause and the remedy. */
export class UserError extends Error {}

/** The `code` of a failed system call, such as ENOENT. */
export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
