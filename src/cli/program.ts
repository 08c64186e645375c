import { Command, CommanderError } from "commander";
import { errorCode, UserError } from "../errors.ts";

const BAD_USAGE = 2;
const INTERNAL_FAULT = 70;

const asOneLine = (commandersError: string): string =>
  commandersError.replace(/^error:/, "tidemark:").replace("\n(Did you mean", " (did you mean");

export function createProgram(): Command {
  return new Command("tidemark")
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(asOneLine(text)) });
}

/** Paths and arguments in a message may hold anything. */
function printable(message: string): string {
  return message.replace(/\p{Cc}/gu, (letter) => `\\x${letter.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

function statusAfter(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  if (error instanceof UserError || (errorCode(error) !== undefined && "syscall" in (error as Error))) {
    process.stderr.write(`tidemark: ${printable((error as Error).message)}\n`);
    return BAD_USAGE;
  }
  process.stderr.write(`tidemark: internal error; please report it\n${(error as Error)?.stack ?? error}\n`);
  return INTERNAL_FAULT;
}

/** Runs the command line, and turns any failure into a message and an exit status. */
export function runProgram(program: Command): void {
  program.parseAsync().catch((error: unknown) => {
    process.exitCode = statusAfter(error);
  });
}
