/** Shows the C that Cython generated as the .pyx functions and lines that it came from. */
import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { bisector } from "d3-array";
import { memoize } from "../memoize.ts";
import { locateAbove } from "./source-path.ts";
import type { ModuleIdentity, SourceFrame } from "./types.ts";

/** A cdef function, a def function's body and its wrapper, or a generator's body. Fused types add a prefix. */
const FUNCTION = /^(?:__pyx_fuse_[\d_]+?)?__pyx_(f|pf|pw|gb)_(\d\w+)/;
const LAMBDA = /^__pyx_lambda_funcdef_/;
const MODULE_BODY = /^__pyx_pymod_exec_/;

/** The comment above the code of each statement, and the name that a function gives itself in a traceback. */
const STATEMENT = /^ *\/\* "(.+)":(\d+)$/;
const TRACEBACK = /^ *__Pyx_AddTraceback\("([^"]+)"/;
const SOURCE = /\.(?:pyx|pxd|pxi|py)$/;

/** What a generated file says, by ascending line of C. */
interface Generated {
  statements: { at: number; file: string; line: number }[];
  tracebacks: { at: number; name: string }[];
}

/** Leaves other frames as they are, and so Cython's own helpers too. Lines need the generated file. */
export function cythonTranslator({ path }: ModuleIdentity): (frame: SourceFrame) => SourceFrame {
  const moduleName = basename(path).replace(/\..*/, "");
  const generatedAt = memoize((file: string) => readGenerated(file, path));
  return (frame) => {
    const name = cythonName(frame.function, moduleName);
    if (name === undefined) return frame;
    const { file, line } = frame;
    const generated = file && line && !SOURCE.test(file) ? generatedAt(file) : undefined;
    const statement = generated && lastUpTo(generated.statements, line!);
    if (!statement) return { ...frame, function: name };
    // The rest is what Cython adds by itself, such as the code that pickles a class.
    if (!SOURCE.test(statement.file)) return frame;
    const isGenerator = FUNCTION.exec(frame.function)?.[1] === "gb";
    const written = isGenerator ? generated.tracebacks.find(({ at }) => at >= line!)?.name : undefined;
    const qualified = written ? name.replace(/\w+$/, () => written) : name;
    return { ...frame, function: qualified, file: statement.file, line: statement.line };
  };
}

/** `__pyx_pf_3pkg_4grid_4Grid_2fill` is `pkg.grid.Grid.fill`: each scope follows its length, and a name may follow a serial number. */
export function cythonName(symbol: string, moduleName: string): string | undefined {
  if (!symbol.startsWith("__pyx_")) return undefined;
  if (MODULE_BODY.test(symbol)) return "<module>";
  if (LAMBDA.test(symbol)) return "<lambda>";
  let [, kind, rest] = FUNCTION.exec(symbol) ?? [];
  if (rest === undefined || rest.includes("_dot_")) return undefined;
  const scopes: string[] = [];
  for (let digits = /^\d+/.exec(rest)?.[0]; digits; digits = /^\d+/.exec(rest)?.[0]) {
    const end = digits.length + Number(digits);
    const [scope, after]: string[] = [rest.slice(digits.length, end), rest.slice(end + 1)];
    // The first body in a scope has no number, so `4load_rows` could be either `load.rows` or `load_rows`.
    const mayBeLast =
      kind === "f" || (kind === "pf" && (scope === moduleName || /^_*[A-Z]/.test(scope!) || /^_/.test(after!)));
    if (scope!.startsWith("__pyx_")) break;
    if (rest[end] !== "_" || !after || !(scopes.length === 0 || mayBeLast || /^\d+\D/.test(after))) break;
    scopes.push(scope!);
    rest = after;
  }
  const name = rest.replace(/^\d+/, "");
  // The wrapper of a fused cpdef function has that function's whole symbol for its name.
  return name.startsWith("__pyx_") ? cythonName(name, moduleName) : [...scopes, name].join(".");
}

function lastUpTo<T extends { at: number }>(items: T[], line: number): T | undefined {
  return items[bisector(({ at }: T) => at).right(items, line) - 1];
}

/** Undefined if the file is gone, or newer than the binary and so not the one that was compiled. */
function readGenerated(path: string, binary: string): Generated | undefined {
  let text: string;
  try {
    const source = statSync(path);
    if (!source.isFile() || source.mtimeMs > statSync(binary).mtimeMs) return undefined;
    text = readFileSync(path, "utf8");
  } catch {
    return undefined;
  }
  // The names are relative to where Cython ran, or to the root of the package.
  const locate = memoize((file: string) => locateAbove(file, path, binary));
  const generated: Generated = { statements: [], tracebacks: [] };
  for (const [index, row] of text.split("\n").entries()) {
    const [, file, line] = STATEMENT.exec(row) ?? [];
    if (file) generated.statements.push({ at: index + 1, file: locate(file), line: Number(line) });
    const name = TRACEBACK.exec(row)?.[1];
    if (name) generated.tracebacks.push({ at: index + 1, name });
  }
  return generated;
}
