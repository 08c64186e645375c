import fc from "fast-check";
import { expect, test } from "vitest";
import { type BlockSpan, BlockSpanIndex } from "../../src/capture/tables/cuda/address-history.ts";
import { matchInOrder, type Operands, type Timed } from "../../src/capture/tables/cuda/operands.ts";
import { capturesOf, gpuTables } from "../collectors/cuda/fixtures.ts";

test("an address is found in the block that held it during a call", () => {
  const step = fc.record({ start: fc.integer({ min: 1, max: 40 }), bytes: fc.integer({ min: 1, max: 15 }) });
  const property = fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
    // Each new block comes one call after the free of those that it overlaps.
    const blocks: BlockSpan[] = [];
    for (const [index, { start, bytes }] of steps.entries()) {
      const overlapped = blocks.filter(
        (old) => old.untilCall === Infinity && old.start < start + bytes && start < old.end,
      );
      for (const old of overlapped) old.untilCall = 2 * index;
      blocks.push({ allocation: index, start, end: start + bytes, fromCall: 2 * index + 1, untilCall: Infinity });
    }
    const index = new BlockSpanIndex(blocks);
    for (let address = 0; address < 60; address++) {
      for (let call = 0; call <= 2 * steps.length; call++) {
        const holder = blocks.find(
          (b) => b.start <= address && address < b.end && b.fromCall <= call && call <= b.untilCall,
        );
        if (index.allocationAt(address, call) !== (holder?.allocation ?? null)) return false;
      }
    }
    return true;
  });
  fc.assert(property, { seed: 1 });
});

test("a batch is matched to its records only where the bytes bear the order out", () => {
  const asked = [100, 200, 400].map((width, index) => ({ index, width, height: 1, depth: 1 }) as Operands);
  const match = (...records: [number, number][]) => {
    const timed = records.map(([bytes, count], ref) => ({ ref, bytes, count }) as Timed);
    return [...matchInOrder(asked, timed).values()].map((parts) => parts.map(({ index }) => index));
  };
  expect(match([300, 2], [400, 1])).toEqual([[0, 1], [2]]);
  expect(match([500, 2], [200, 1])).toEqual([]);
  expect(match([300, 2])).toEqual([]);
});

test("a capture that is cut anywhere gives fewer rows, never an error", async () => {
  const [whole] = capturesOf("copies");
  const counts = [];
  for (let bytes = 30_000; bytes < 70_000; bytes += 1999) {
    counts.push((await gpuTables("copies", [whole!.subarray(0, bytes)])).gpu_calls.length);
  }
  expect(counts).toEqual([...counts].sort((a, b) => a - b));
  expect(new Set(counts).size).toBeGreaterThan(2);
});
