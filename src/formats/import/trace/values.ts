/** Another tool's file may hold anything in any field. These give null for what does not fit. */

export type Fields = Readonly<Record<string, unknown>>;

export function fieldsOf(value: unknown): Fields {
  return typeof value === "object" && value !== null ? (value as Fields) : {};
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function text(value: unknown): string | null {
  return typeof value === "string" ? value : null;
}

/** Some writers put numbers in quotes. */
export function real(value: unknown): number | null {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : null;
}

export function long(value: unknown): number | null {
  const number = real(value);
  return Number.isSafeInteger(number) ? number : null;
}

export function int(value: unknown): number | null {
  const number = real(value);
  return number !== null && (number | 0) === number ? number : null;
}

export function size(value: unknown): number | null {
  const number = long(value);
  return number !== null && number >= 0 ? number : null;
}

/** CUPTI's id of a stream or an event, which is all ones where there is none. */
export function handle(value: unknown): number | null {
  const number = size(value);
  return number === 0xffffffff ? null : number;
}
