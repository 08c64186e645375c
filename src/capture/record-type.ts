/** The small language in which capture records are defined, once, for both C++ and TypeScript. */

/** `ref` is the position of another record; `text` and `bytes` are refs to a Blob record. */
export const SCALAR_BYTES = {
  u8: 1,
  u16: 2,
  u32: 4,
  i32: 4,
  u64: 8,
  i64: 8,
  f64: 8,
  ref: 4,
  text: 4,
  bytes: 4,
} as const;
export type Scalar = keyof typeof SCALAR_BYTES;

/** A scalar, a fixed array of one, a C string stored in place, or an enumeration stored in a byte. */
export type FieldType =
  Scalar | { array: Scalar; length: number } | { chars: number } | { enumeration: string; values: readonly string[] };

export type RecordType = Readonly<Record<string, FieldType>>;

export const array = <S extends Scalar>(element: S, length: number) => ({ array: element, length });
export const chars = (length: number) => ({ chars: length });
export const enumeration = <const V extends readonly string[]>(name: string, values: V) => ({
  enumeration: name,
  values,
});

type ValueOf<F extends FieldType> = F extends "text" | { chars: number }
  ? string
  : F extends "bytes"
    ? Buffer
    : F extends { array: Scalar }
      ? number[]
      : F extends { values: readonly (infer V)[] }
        ? V
        : number;

/** A record as it is read. `ref` is its own position, by which other records name it. */
export type RecordOf<R extends RecordType> = { ref: number } & { -readonly [F in keyof R]: ValueOf<R[F]> };

export interface PlacedField {
  name: string;
  type: FieldType;
  offset: number;
}

export interface PlacedRecord {
  name: string;
  kind: number;
  bytes: number;
  fields: PlacedField[];
}

/** Every record starts with its kind and its length in words, 16 bits each. */
export const RECORD_HEADER_BYTES = 4;
export const WORD_BYTES = 8;

function measure(type: FieldType): { bytes: number; alignment: number } {
  if (typeof type === "string") return { bytes: SCALAR_BYTES[type], alignment: SCALAR_BYTES[type] };
  if ("array" in type) return { bytes: SCALAR_BYTES[type.array] * type.length, alignment: SCALAR_BYTES[type.array] };
  return { bytes: "chars" in type ? type.chars : 1, alignment: 1 };
}

export const fieldBytes = (type: FieldType): number => measure(type).bytes;

const roundUp = (value: number, step: number): number => Math.ceil(value / step) * step;

/** Gives each field the offset that a C compiler would. Kind 0 is kept for records that are still being written. */
export function placeRecords(types: Record<string, RecordType>): PlacedRecord[] {
  return Object.entries(types).map(([name, type], index) => {
    let end = RECORD_HEADER_BYTES;
    const fields = Object.entries(type).map(([field, fieldType]) => {
      const { bytes, alignment } = measure(fieldType);
      const offset = roundUp(end, alignment);
      end = offset + bytes;
      return { name: field, type: fieldType, offset };
    });
    return { name, kind: index + 1, bytes: roundUp(end, WORD_BYTES), fields };
  });
}
