/**
 * Queries that declare their result. The declaration gives the select list, the rows' type, and the check of each value:
 *
 *   const LINE = { ...stored("frames", "file", "line"), stackCount: number("count(*)") };
 *   const lines = await database.select(typed`SELECT ${LINE} FROM frames JOIN stacks USING (frame_id) GROUP BY ALL`);
 */
import { type Row, TABLES, type TableName } from "./schema.ts";

/** What `typeof` says of a value. Lists and structs are objects. */
type Kind = "number" | "string" | "boolean" | "object";

export class Column<Value = unknown> {
  declare readonly value: Value;

  constructor(
    readonly kind: Kind,
    /** The default is the column's name in snake_case. */
    readonly sql?: string,
    readonly isNullable: boolean = false,
  ) {}

  get orNull(): Column<Value | null> {
    return new Column(this.kind, this.sql, true);
  }
}

export type ResultColumns = Record<string, Column>;
export type Result<C> = {
  -readonly [Name in keyof C]: NonNullable<C[Name]> extends Column<infer Value> ? Value : never;
};
export type ColumnsOf<R> = { [Name in keyof R]: Column<R[Name]> };

export const number = (sql?: string): Column<number> => new Column("number", sql);
export const flag = (sql?: string): Column<boolean> => new Column("boolean", sql);
export const text = <T extends string = string>(sql?: string): Column<NoInfer<T>> => new Column("string", sql);
/** A list or a struct. Its members are not checked. */
export const nested = <T extends object>(sql?: string): Column<T> => new Column("object", sql);

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** Numbers that are never null. `sqlOf` gets each name in snake_case. */
export function numbers<Name extends string>(
  names: readonly Name[],
  sqlOf?: (name: string) => string,
): Record<NoInfer<Name>, Column<number>> {
  return Object.fromEntries(names.map((name) => [name, number(sqlOf?.(snakeCase(name)))])) as never;
}

export const sums = <Name extends string>(...names: Name[]): Record<NoInfer<Name>, Column<number>> =>
  numbers(names, (name) => `sum(${name})`);

type CamelCase<S> = S extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<CamelCase<Tail>>}` : S & string;
type Stored<T extends TableName> = { [Name in keyof Row<T> as CamelCase<Name>]: Column<Row<T>[Name]> };

/** Columns of a stored table, with the types that the schema gives them. */
export function stored<T extends TableName, Name extends keyof Stored<T> & string>(
  table: T,
  ...names: Name[]
): Pick<Stored<T>, NoInfer<Name>> {
  const types: Record<string, string> = TABLES[table];
  const columns = names.map((name) => {
    const type = types[snakeCase(name)]!;
    const column = type.startsWith("text") ? text() : type.startsWith("bool") ? flag() : number();
    return [name, type.endsWith("?") ? column.orNull : column];
  });
  return Object.fromEntries(columns);
}

export function selectList(columns: ResultColumns): string {
  return Object.entries(columns)
    .map(([name, { sql = `"${snakeCase(name)}"` }]) => `${sql} AS "${name}"`)
    .join(", ");
}

/** The same columns, read from a table or subquery that has them under these very names. */
export function byName<C extends ResultColumns>(columns: C): C {
  const read = Object.entries(columns).map(([name, { kind, isNullable }]) => [
    name,
    new Column(kind, `"${name}"`, isNullable),
  ]);
  return Object.fromEntries(read);
}

export interface Query<C extends ResultColumns> {
  sql: string;
  columns: C;
}

type Part = ResultColumns | string | number | boolean | null | readonly (string | number)[];

const isColumns = (part: Part): part is ResultColumns => part instanceof Object && !Array.isArray(part);

/** Tags a query. One part of it declares the result, and stands for the outer select list. The others are SQL as they are. */
export function typed<Parts extends Part[]>(
  strings: TemplateStringsArray,
  ...parts: Parts
): Query<Extract<Parts[number], ResultColumns>> {
  const [columns, ...others] = parts.filter(isColumns);
  const sql = String.raw({ raw: strings }, ...parts.map((part) => (isColumns(part) ? selectList(part) : part)));
  if (!columns || others.length > 0) throw new Error(`a query must declare its result once: ${sql}`);
  return { sql, columns: columns as never };
}
