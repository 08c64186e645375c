import { statSync } from "node:fs";
import { join } from "node:path";
import { modelsFolder } from "../allocator-model/store.ts";
import { DiskCache, fileStamp } from "../disk-cache.ts";
import { listFolder } from "../profile/folder.ts";

const MOST_BYTES = 32 << 20;

/**
 * Answers about finished profiles, kept between commands. They lie in the user's own cache, since a profile may be
 * read-only, or a stranger's. An analysis reads nothing but the profile, its question and the saved allocator models.
 */
export class AnswerCache {
  private constructor(
    private readonly files: DiskCache,
    private readonly inputs: unknown,
  ) {}

  /** For the profiles with these fingerprints, read with `options`. Undefined where nothing can be kept. */
  static open(fingerprints: (string | undefined)[], options: object): AnswerCache | undefined {
    const files = !fingerprints.includes(undefined) && DiskCache.open("answers", MOST_BYTES);
    if (!files) return undefined;
    try {
      const folder = modelsFolder();
      const models = listFolder(folder).map((name) => [name, fileStamp(statSync(join(folder, name)))]);
      return new AnswerCache(files, [fingerprints, options, models]);
    } catch {
      return undefined;
    }
  }

  get(question: string): string | undefined {
    return this.files.get([this.inputs, question]);
  }

  set(question: string, answer: string): void {
    this.files.set([this.inputs, question], answer);
  }
}
