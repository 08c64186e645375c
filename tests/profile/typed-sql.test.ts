import { afterAll, expect, test } from "vitest";
import { Database } from "../../src/profile/database.ts";
import { byName, flag, nested, number, selectList, stored, sums, text, typed } from "../../src/profile/typed-sql.ts";

const database = await Database.create();
afterAll(() => database.close());
const FROM = "FROM (VALUES (1, 'a', NULL, 3), (1, 'a', NULL, 4)) t(process_id, host, rank, freed_bytes)";

test("a declaration gives the select list, and the rows' keys in its order", async () => {
  const columns = {
    ...stored("processes", "processId", "host", "rank"),
    ...sums("freedBytes"),
    isMany: flag("count(*) > 1"),
    sizes: nested<number[]>("list(freed_bytes ORDER BY freed_bytes)"),
  };
  const row = { processId: 1, host: "a", rank: null, freedBytes: 7, isMany: true, sizes: [3, 4] };
  expect(JSON.stringify(await database.select(typed`SELECT ${columns} ${FROM} GROUP BY ALL`))).toBe(
    JSON.stringify([row]),
  );
  const inner = `SELECT ${selectList(columns)} ${FROM} GROUP BY ALL`;
  expect(await database.selectOne(typed`SELECT ${byName(columns)} FROM (${inner})`)).toEqual(row);
});

test("a result that is not as declared is an error that names the column", async () => {
  const select = (columns: Parameters<typeof selectList>[0]) => database.select(typed`SELECT ${columns} ${FROM}`);
  await expect(select({ rank: number() })).rejects.toThrow("rank is declared as number, but is null");
  await expect(select({ processId: text() })).rejects.toThrow("processId is declared as string, but is of type number");
  await expect(select({ noSuch: number() })).rejects.toThrow("no_such");
  await expect(database.select({ sql: FROM, columns: { pid: number() } })).rejects.toThrow(
    "pid is declared as number, but is missing",
  );
  await expect(database.value(number("process_id"), `${FROM} WHERE false`)).rejects.toThrow("a row is missing");
  const parts = database.stream(typed`SELECT ${{ rank: number() }} ${FROM}`)[Symbol.asyncIterator]();
  await expect(parts.next()).rejects.toThrow("is null");
});
