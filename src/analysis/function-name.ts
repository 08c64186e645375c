import { isUnnamed } from "../unnamed-code.ts";

export { isUnnamed };

const OPERATOR = /operator\s*(?:\(\)|<=>|<<=?|>>=?|<=?|>=?|->\*?)/y;
/** Those of a method, after its type. */
const RUST_ARGUMENTS = /(?<=>::\w+)::<.*>$/;
const ANONYMOUS = "(anonymous namespace)::";

/** `void ns::Grid<int>::fill<T>(T) const` becomes `ns::Grid::fill`. Names of other languages stay as they are. */
export function plainName(name: string): string {
  if (!/[<(]/.test(name) || name.includes(".<")) return name;
  // Python's <module> and Rust's <T as Trait>::f start with a bracket that holds no arguments.
  if (/^[<([]/.test(name.replace(ANONYMOUS, ""))) return name.replace(RUST_ARGUMENTS, "");
  const text = name.replaceAll(ANONYMOUS, "").replaceAll("::<", "<");
  let plain = "";
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at]!;
    OPERATOR.lastIndex = at;
    const operator = char === "o" ? OPERATOR.exec(text)?.[0] : undefined;
    if (operator) {
      if (depth === 0) plain += operator;
      at += operator.length - 1;
    } else if (char === "<" || char === "(") depth++;
    else if (char === ">" || char === ")") depth = Math.max(0, depth - 1);
    else if (depth === 0) plain += char;
  }
  const unqualified = plain.replace(/ (?:const|volatile|&&?|\[clone [^\]]*\])(?=$| |::)/g, "").trim();
  const operatorAt = unqualified.search(/\boperator\b/);
  return unqualified.slice(unqualified.lastIndexOf(" ", operatorAt < 0 ? undefined : operatorAt) + 1) || name;
}

const CLONE = /(?:\.(?:constprop|isra|part|lto_priv|llvm|cold)(?:\.\d+)?| \[clone [^\]]*\])+$/;

/** The same in every build. Code without symbols is one function for each module, whose lines are its addresses. */
export function stableName({ function: name }: { function: string | null }): string {
  return name !== null && isUnnamed(name) ? name.replace(/\+0x[0-9a-f]+$/, "+?") : (name ?? "").replace(CLONE, "");
}
