import { DiskCache } from "../disk-cache.ts";
import type { Profile } from "../profile/profile.ts";

const MOST_BYTES = 512 << 20;
/** Fewer are made again as quickly as they are read. */
const LEAST_ROWS = 10_000;

/**
 * Columns that follow from a profile and from `key` alone, such as its call tree. They are made once, and then come from
 * the user's cache.
 */
export async function derived<Columns extends Record<string, ArrayLike<number>>>(
  profile: Profile,
  key: unknown,
  make: () => Promise<Columns>,
): Promise<Columns> {
  const cache = (): DiskCache | undefined => DiskCache.open("derived", MOST_BYTES);
  const known = profile.isInFiles && cache()?.get<Columns>([await profile.fingerprint, key]);
  if (known) return known;
  const columns = await make();
  if (Object.values(columns)[0]!.length >= LEAST_ROWS) {
    // The profile's files may still be being written. Whoever opened it hears of a failure.
    profile.fingerprint.then(
      (fingerprint) => fingerprint && cache()?.set([fingerprint, key], columns),
      () => {},
    );
  }
  return columns;
}
