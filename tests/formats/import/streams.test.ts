import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UserError } from "../../../src/errors.ts";
import { readJsonList } from "../../../src/formats/import/streams/json-list.ts";
import { readPickle } from "../../../src/formats/import/streams/pickle.ts";
import { needs } from "../../support/index.ts";
import { pickled, SNAPSHOT } from "../files.ts";

const fault = (kind: string) => (detail: string) => new UserError(`${kind}: ${detail}`);
const faults = { cutOff: fault("cut off"), damaged: fault("damaged"), foreign: fault("foreign") };
const settings = { seed: 3, numRuns: 500 * Number(process.env.FUZZ_ROUNDS ?? 1) };
const pieceSize = fc.integer({ min: 1, max: 40 });

async function* pieces<T extends string | Buffer>(whole: T, size: number): AsyncIterable<T> {
  for (let at = 0; at < whole.length; at += size) yield whole.slice(at, at + size) as T;
}

describe("the JSON reader", () => {
  async function read(text: string, size = 1000) {
    const found = { items: [] as unknown[], members: [] as unknown[] };
    const listener = {
      item: (value: unknown) => void found.items.push(value),
      member: (...entry: unknown[]) => void found.members.push(entry),
    };
    await readJsonList(pieces(text, size), "list", listener, faults);
    return found;
  }
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\[]{},:\n é😀') });
  const value = fc.oneof(fc.jsonValue({ maxDepth: 3 }), awkward, fc.dictionary(awkward, awkward));
  const document = fc
    .tuple(value, fc.array(value), value, fc.constantFrom("", "\t"))
    .map(([before, list, after, indent]) => JSON.stringify({ before, list, after: { list: [after] } }, null, indent));

  test("agrees with JSON.parse, wherever the pieces end", () =>
    fc.assert(
      fc.asyncProperty(document, pieceSize, async (text, size) => {
        const { list, ...members } = JSON.parse(text);
        expect(await read(text, size)).toEqual({ items: list, members: Object.entries(members) });
        expect((await read(JSON.stringify(list), size)).items).toEqual(list);
      }),
      settings,
    ));

  test("notices every cut", () =>
    fc.assert(
      fc.asyncProperty(document, fc.nat(), async (text, at) => {
        await expect(read(text.slice(0, at % text.length))).rejects.toThrow("cut off");
      }),
      settings,
    ));

  test("reads or refuses whatever a changed letter makes", () =>
    fc.assert(
      fc.asyncProperty(document, fc.nat(), fc.constantFrom(...'"\\[]{},: x', ""), async (text, place, letter) => {
        const at = place % text.length;
        const changed = text.slice(0, at) + letter + text.slice(at + 1);
        await read(changed, 7).catch((error) => expect(error).toBeInstanceOf(UserError));
      }),
      settings,
    ));

  test("takes what PyTorch prints beyond JSON", async () => {
    const { items } = await read('[{"rate": inf, "x": -nan, "name": "inf\tC:\\Users\\"a\\""},]');
    expect(items).toEqual([{ rate: null, x: null, name: 'inf\tC:\\Users"a"' }]);
    const reordered = await read('[{"name": "a", "ph": "X", "pid": N/A}]');
    expect(reordered.items).toEqual([{ name: "a", ph: "X", pid: null }]);
  });
});

describe.runIf(needs("python3"))("the pickle reader", () => {
  const keepAll = () => false;
  const read = (data: Buffer, size: number) => readPickle(() => pieces(data, size), keepAll, faults);

  test.each([2, 3, 4, 5])("reads the plain data of protocol %i, wherever the pieces end", async (protocol) => {
    const numbers = [0, 255, 256, 65536, -1, -(2 ** 31) - 1, 2 ** 47 + 5, -1.5];
    const data = readFileSync(
      pickled(
        `dict(a=[${numbers}], b=(None, True, (), (1,), (1, 2, 3, 4)), c=["é" * 200] * 300, d=[{1: 2}] * 2)`,
        protocol,
      ),
    );
    const expected = {
      a: numbers,
      b: [null, true, [], [1], [1, 2, 3, 4]],
      c: Array(300).fill("é".repeat(200)),
      d: Array(2).fill(new Map([[1, 2]])),
    };
    for (const size of [1, 7, 10_000]) expect(await read(data, size)).toEqual(new Map(Object.entries(expected)));
  });

  test("notices every cut, and reads or refuses whatever a changed byte makes", () => {
    const data = readFileSync(pickled(SNAPSHOT));
    const place = fc.noBias(fc.nat(data.length - 1));
    return fc.assert(
      fc.asyncProperty(place, fc.noBias(fc.nat(255)), async (at, byte) => {
        await expect(read(data.subarray(0, at), 500)).rejects.toThrow("cut off");
        const changed = Buffer.from(data).fill(byte, at, at + 1);
        await read(changed, 500).catch((error) => expect(error).toBeInstanceOf(UserError));
      }),
      settings,
    );
  });
});
