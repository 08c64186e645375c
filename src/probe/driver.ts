import type { HeapSpace, Link } from "../allocator-model/model.ts";

/** The memory in use in a space, just before and just after a call. */
export interface Reading {
  before: number;
  after: number;
}

/** All that the probe's experiments can do with a card. */
export interface Driver {
  card(): Promise<{ card: string; driver: string }>;
  /** It needs no context. Null: the driver does not say. */
  users(): Promise<{ usedBytes: number | null; processCount: number | null }>;
  /** Replaces any earlier context, and so frees everything. */
  startContext(): Promise<{ usedBytes: number; totalBytes: number }>;
  allocate(space: HeapSpace, bytes: number): Promise<Reading & { address: number }>;
  free(space: HeapSpace, address: number): Promise<Reading>;
  /** The nanoseconds that one copy takes at best. */
  timeCopy(link: Link, bytes: number): Promise<number>;
}
