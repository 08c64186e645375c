import picomatch from "picomatch";

/** Matches a name, a whole path, a path's last parts, or a folder that it is in. `*` crosses slashes. */
export function globMatcher(globs: string[]): (text: string | null) => boolean {
  const patterns = globs.map((glob) => glob.replace(/^\.\/|(?<=.)\/+$/g, "")).filter((glob) => glob !== "");
  if (patterns.length === 0) return () => false;
  const forms = patterns.flatMap((glob) => [glob, `*/${glob}`, `${glob}/*`, `*/${glob}/*`]);
  const matches = picomatch(forms, { bash: true, dot: true, nonegate: true, noextglob: true });
  return (text) => text !== null && text !== "" && matches(text);
}
