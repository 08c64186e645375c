/** Keeps the first page's answers between two runs of the viewer, since a large profile takes seconds to give them. */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { modelsFolder } from "../allocator-model/store.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import { hasWindow } from "../viewer/metrics.ts";
import type { QueryName } from "../viewer/queries/index.ts";
import { type State, writeState } from "../viewer/state.ts";

const OF_FIRST_PAGE: QueryName[] = ["summary", "stacked", "findings", "findingMoments", "ledgers"];
const LEAST_PROFILE_BYTES = 4 << 20;
const MOST_PROFILES = 20;
const MOST_LETTERS = 1 << 20;

function isOfFirstPage(name: QueryName, state: State): boolean {
  const isPlain = !hasWindow(state) && state.zoomFrom === null && state.search === "";
  return isPlain && (name === "ranking" ? state.by === "line" : OF_FIRST_PAGE.includes(name));
}

/** Every file under a folder, with its size and time. */
function listing(folder: string): [name: string, bytes: number, ...times: number[]][] {
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .sort()
    .map((name) => [name, statSync(join(folder, name))] as const)
    .filter(([, status]) => status.isFile())
    .map(([name, { size, mtimeMs, ctimeMs }]) => [name, size, mtimeMs, ctimeMs]);
}

export class KeptAnswers {
  private constructor(
    private readonly file: string,
    private readonly answers: Map<string, string>,
  ) {}

  /**
   * Those of the profile in `folder` as it is now, read with these `options` by this build. They lie in the user's own
   * `cache`, since a profile may be a stranger's. Undefined for a small profile, and where nothing can be kept.
   */
  static open(folder: string, options: object, cache: () => string): KeptAnswers | undefined {
    try {
      const files = listing(folder);
      if (files.reduce((sum, [, bytes]) => sum + bytes, 0) < LEAST_PROFILE_BYTES) return undefined;
      // Ledgers and findings use the allocator model that `probe` has saved by now.
      const models = existsSync(modelsFolder()) ? listing(modelsFolder()) : [];
      const identity = JSON.stringify([folder, files, options, models, listing(join(PACKAGE_ROOT, "dist"))]);
      const home = join(cache(), "answers");
      mkdirSync(home, { recursive: true, mode: 0o700 });
      const oldestFirst = listing(home).sort((a, b) => a[2]! - b[2]!);
      for (const [name] of oldestFirst.slice(0, -MOST_PROFILES)) rmSync(join(home, name), { force: true });
      const file = join(home, `${createHash("sha256").update(identity).digest("hex")}.json`);
      return new KeptAnswers(file, readAnswers(file));
    } catch {
      return undefined;
    }
  }

  /** The answer as JSON: the one that was kept, or else that of `ask`. */
  async obtain(name: QueryName, state: State, ask: () => Promise<string>): Promise<string> {
    if (!isOfFirstPage(name, state)) return ask();
    const key = `${name}?${writeState(state)}`;
    const answer = this.answers.get(key) ?? (await ask());
    if (!this.answers.has(key)) this.save(key, answer);
    return answer;
  }

  private save(key: string, answer: string): void {
    const text = JSON.stringify([...this.answers, [key, answer]]);
    if (text.length > MOST_LETTERS) return;
    this.answers.set(key, answer);
    const draft = `${this.file}.${process.pid}`;
    try {
      writeFileSync(draft, text, { mode: 0o600 });
      renameSync(draft, this.file);
    } catch {
      // A full or read-only cache only makes the next start slower.
    }
  }
}

function readAnswers(file: string): Map<string, string> {
  try {
    return new Map(JSON.parse(readFileSync(file, "utf8")));
  } catch {
    return new Map();
  }
}
