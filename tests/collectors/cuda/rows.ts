import type { Tables } from "./fixtures.ts";

/** The innermost function of a stack that is in one of the test programs, and is not a kernel's stub. */
export function siteOf(tables: Tables, stackId: number | null): string | undefined {
  const stack = tables.stacks.find(({ stack_id }) => stack_id === stackId);
  if (stack === undefined) return undefined;
  const own = tables.frames
    .filter(({ frame_id, file }) => frame_id === stack.frame_id && /^\/src\/\w+\.(cu|py)$/.test(file ?? ""))
    .filter((frame) => !tables.gpu_kernel_names.some(({ name }) => name === frame.function))
    .sort((a, b) => a.inline_depth - b.inline_depth)[0];
  return own ? own.function.split("(")[0] : siteOf(tables, stack.parent_id);
}

/** In the order in which they were asked for. */
export function inOrder<R extends { call_id: number | null; start_ns: number }>(rows: R[]): R[] {
  return [...rows].sort((a, b) => a.call_id! - b.call_id! || a.start_ns - b.start_ns);
}

export function madeBy<R extends { stack_id: number | null; call_id: number | null; start_ns: number }>(
  tables: Tables,
  rows: R[],
  site: string,
): R[] {
  return inOrder(rows.filter((row) => siteOf(tables, row.stack_id) === site));
}

/** How many rows have each key, or with `weight` their sum. */
export function tally<R>(rows: R[], key: (row: R) => unknown, weight: (row: R) => number = () => 1) {
  const sums: Record<string, number> = {};
  for (const row of rows) sums[String(key(row))] = (sums[String(key(row))] ?? 0) + weight(row);
  return sums;
}

const kernelName = (tables: Tables, id: number | null) =>
  tables.gpu_kernel_names.find(({ kernel_id }) => kernel_id === id)!.name.split("(")[0];

export const kernelCounts = (tables: Tables) =>
  tally(tables.gpu_kernels, ({ kernel_id }) => kernelName(tables, kernel_id));

/** The counts of one kind in `gpu_totals`, by name. */
export const totalCounts = (tables: Tables, wanted: string) =>
  tally(
    tables.gpu_totals.filter(({ kind }) => kind === wanted),
    ({ name, kernel_id }) => name ?? kernelName(tables, kernel_id),
    ({ count }) => count,
  );

export const warningCodes = (tables: Tables) => tables.warnings.map(({ code }) => code);

export const MiB = 1 << 20;
