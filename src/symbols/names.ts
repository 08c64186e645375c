/** What compilers append to a copy or a part of a function, or to a static variable to make it unique. */
const CLONE_SUFFIX =
  /(\.(constprop|isra|part|cold|lto_priv|localalias|llvm|__uniq|_omp_fn|_omp_cpyfn|omp_outlined\w*|specialized|clone|\d+))+$/;

const MAIN_PROGRAM = "main program";

/** True for C++ and Rust symbols. */
export function isMangled(name: string): boolean {
  return /^(_Z|_R[CINMXY])/.test(name);
}

export function withoutCloneSuffix(symbol: string): string {
  return symbol.replace(CLONE_SUFFIX, "") || symbol;
}

/** `module::name` for a symbol in the scheme of gfortran, Intel Fortran or flang; otherwise null. */
export function fortranName(symbol: string): string | null {
  if (/^(MAIN__?|_QQmain)$/.test(symbol)) return MAIN_PROGRAM;
  if (symbol === "__BLNK__" || symbol === "_BLNK__") return "common //";

  const gnu = symbol.match(/^__([a-z]\w*?)(?:\.[a-z]\w*?)?_MOD_(\w+)$/);
  if (gnu) return `${gnu[1]}::${gnu[2]}`;

  const intel = symbol.match(/^([a-z]\w*?)_(?:mp|MP|IP)_([a-z]\w*)_$/);
  if (intel) return `${intel[1]}::${intel[2]}`;

  // Each part is a capital and a name: Module, Submodule, host (F), Procedure, variable (E), constant (EC).
  if (/^_Q(M[a-z0-9_]+)?(S[a-z0-9_]+)*(F[a-z0-9_]*)*(P|EC?)[a-z0-9_]+$/.test(symbol)) {
    return [...symbol.matchAll(/[MFPEC]([a-z0-9_]+)/g)].map((part) => part[1]).join("::");
  }
  return null;
}

/** Removes from a demangled name what a reader would not have written. */
export function tidyName(demangled: string): string {
  const name = demangled
    .replace(/ \[clone [^\]]*\]|\[abi:\w+\]|\(anonymous namespace\)::/g, "")
    .replace(/::h[0-9a-f]{16}$/, "");
  return name.includes(">(") ? withoutReturnType(name) : name;
}

/** `app::fill` with `fill<u8>` becomes `app::fill::<u8>`, and `app::{{closure}}` gets its number, as in Rust's v0 names. */
export function withInstance(name: string, instance: string | undefined): string {
  return instance ? name.replace(/(?<=::)(?:\w+|\{\{closure\}\})$/, () => instance.replace("<", "::<")) : name;
}

/** Only templates have a return type in their name, where it would hide the namespace from sorting and globs. */
function withoutReturnType(name: string): string {
  let depth = 0;
  let start = 0;
  for (let at = 0; at < name.length; at++) {
    const character = name[at]!;
    if (depth === 0) {
      if (character === " ") start = at + 1;
      const atOperator = character === "o" && /^[ :]?operator\b/.test(name.slice(Math.max(at - 1, 0), at + 9));
      if (atOperator || (character === "(" && at > start)) return name.slice(start);
    }
    if (character === "<" || character === "(") depth++;
    else if (character === ")" || (character === ">" && name[at - 1] !== "-")) depth--;
  }
  return name;
}
