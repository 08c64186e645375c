/** Every allocation belongs to one space. Spaces can nest, so they are never summed blindly. */
export const SPACES = ["heap", "mmap", "device", "pinned", "managed", "pool", "custom"] as const;
export type Space = (typeof SPACES)[number];

/** Spaces whose allocations are seen from inside the GPU's driver. */
export const DRIVER_SPACES: Space[] = ["device", "pinned", "managed"];
