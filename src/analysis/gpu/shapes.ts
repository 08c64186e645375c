/** SQL for the memory that a row of `gpu_copies` touches. */

export const SIDES = ["source", "target"] as const;
export type Side = (typeof SIDES)[number];

/** From the first byte of one side to its last, with the gaps between rows. */
export function extentOf(side: Side): string {
  return `coalesce(
    coalesce((depth - 1) * ${side}_slice_pitch, 0) + coalesce((height - 1) * ${side}_pitch, 0) + width_bytes, bytes)`;
}
