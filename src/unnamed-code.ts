/** The name of code that no symbol covers. */
export const offsetName = (binary: string, address: number): string => `${binary}+0x${address.toString(16)}`;

/** For JavaScript and for SQL. */
export const OFFSET_PATTERN = "\\+0x[0-9a-f]+$";

const OFFSET = new RegExp(OFFSET_PATTERN);

export const isUnnamed = (name: string): boolean => OFFSET.test(name);
