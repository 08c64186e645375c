/** One word for a POSIX shell, whatever the text holds. */
export function quoted(text: string): string {
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Variables to set, and those to remove, as `undefined`. */
export type Changes = Record<string, string | undefined>;

/** Each line ends in a semicolon, so that an unquoted `eval $(...)` works too. */
export function exportsOf(changes: Changes): string {
  return Object.entries(changes)
    .map(([name, value]) => (value === undefined ? `unset ${name};\n` : `export ${name}=${quoted(value)};\n`))
    .join("");
}
