/** The entry for `run` alone, kept small since every profiled program waits for it. bin/tidemark evaluates its output. */
import { quoted } from "../shell.ts";
import { createProgram, runProgram } from "./program.ts";
import { register, writePlan } from "./run.ts";

const program = createProgram().configureOutput({ writeOut: (text) => writePlan(`printf %s ${quoted(text)}\n`) });
register(program);
runProgram(program);
