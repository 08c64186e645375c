/** Columns that many tables share. */

export const gauge = { process_id: "long", space: "text", device: "int?" } as const;
export const flow = { count: "long", bytes: "long", freed_count: "long", freed_bytes: "long" } as const;
