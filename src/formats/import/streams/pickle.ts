/**
 * Reads a pickle as data: dicts become Maps, and lists, tuples and sets become arrays. Nothing in it is ever run.
 *
 * Python remembers every object that it writes, in case it is referred to again. A first pass counts those references,
 * so that the second can forget each object after its last.
 */
import { getHeapStatistics } from "node:v8";
import { UserError } from "../../../errors.ts";
import type { Faults } from "./input.ts";
import { Op, readOpcodes } from "./pickle-opcodes.ts";

/**
 * Is offered each item as it joins a list, and returns true to keep it out. `unfinished` holds the containers around
 * the item, each followed by what is waiting to join it, and ends with that list.
 */
export type ItemTaker = (item: unknown, unfinished: readonly unknown[]) => boolean;

/** The count of an object that is referred to this often or more, and so is kept. */
const MANY = 255;
/** Python adds items to a container a thousand at a time. */
const DEEPEST_STACK = 1 << 22;
const OPCODES_PER_CHECK = 1 << 16;

/** One byte of a pickle can make an object of 200 bytes, and V8 aborts the process when its heap is full. */
function checkHeap(): void {
  const { used_heap_size, heap_size_limit } = getHeapStatistics();
  if (used_heap_size < heap_size_limit * 0.75) return;
  const mebibytes = Math.round(used_heap_size / 2 ** 20);
  throw new UserError(`the pickle holds ${mebibytes} MiB of objects beside its events; check that it is a snapshot`);
}

export async function readPickle(
  pass: (number: 0 | 1) => AsyncIterable<Buffer>,
  take: ItemTaker,
  faults: Faults,
): Promise<unknown> {
  const uses = await countUses(pass(0), faults);
  const memo = new Map<number, unknown>();
  let memoCount = 0;
  let opcodeCount = 0;
  const stack: unknown[] = [];
  const marks: number[] = [];
  const malformed = (): Error => faults.damaged("its pickle opcodes do not fit together");
  const popFrom = (position: number | undefined): unknown[] => {
    if (position === undefined || position < (marks.at(-1) ?? 0)) throw malformed();
    return stack.splice(position);
  };
  const pop = (count: number): unknown[] => popFrom(stack.length - count);
  const append = (items: unknown[]): void => {
    const list = stack.at(-1);
    if (!Array.isArray(list)) throw malformed();
    for (const item of items) if (!take(item, stack)) list.push(item);
  };
  const set = (items: unknown[]): void => {
    const dict = stack.at(-1);
    if (!(dict instanceof Map) || items.length % 2 !== 0) throw malformed();
    for (let at = 0; at < items.length; at += 2) dict.set(items[at], items[at + 1]);
  };
  const recall = (index: number): unknown => {
    const value = memo.get(index);
    if (value === undefined) throw malformed();
    if (uses[index] !== MANY && --uses[index]! === 0) memo.delete(index);
    return value;
  };

  const hear = (op: number, data: Buffer, start: number, end: number): unknown => {
    if (stack.length + marks.length > DEEPEST_STACK) throw malformed();
    if (++opcodeCount % OPCODES_PER_CHECK === 0) checkHeap();
    switch (op) {
      case Op.get:
      case Op.shortGet:
        return stack.push(recall(memoIndex(data, start, end)));
      case Op.memoize:
      case Op.put:
      case Op.shortPut: {
        const index = op === Op.memoize ? memoCount : memoIndex(data, start, end);
        memoCount++;
        return uses[index] && memo.set(index, stack.at(-1));
      }
      case Op.mark:
        return marks.push(stack.length);
      case Op.append:
        return append(pop(1));
      case Op.appends:
      case Op.addItems:
        return append(popFrom(marks.pop()));
      case Op.setItem:
        return set(pop(2));
      case Op.setItems:
        return set(popFrom(marks.pop()));
      case Op.tuple:
      case Op.frozenSet:
        return stack.push(popFrom(marks.pop()));
      case Op.tuple1:
      case Op.tuple2:
      case Op.tuple3:
        return stack.push(pop(op - Op.tuple1 + 1));
      case Op.proto:
      case Op.frame:
      case Op.stop:
        return;
      default:
        return stack.push(literal(op, data, start, end));
    }
  };
  await readOpcodes(pass(1), hear, faults);
  if (stack.length !== 1) throw malformed();
  return stack[0];
}

async function countUses(chunks: AsyncIterable<Buffer>, faults: Faults): Promise<Uint8Array> {
  let uses = new Uint8Array(1 << 12);
  let remembered = 0;
  const hear = (op: number, data: Buffer, start: number, end: number): void => {
    if (op === Op.get || op === Op.shortGet) {
      const index = memoIndex(data, start, end);
      // Python 2 counts from 1.
      if (index > remembered) throw faults.damaged("the pickle refers to an object that it lacks");
      if (uses[index] !== MANY) uses[index]!++;
    } else if ((op === Op.memoize || op === Op.put || op === Op.shortPut) && ++remembered === uses.length) {
      const larger = new Uint8Array(2 * remembered);
      larger.set(uses);
      uses = larger;
    }
  };
  await readOpcodes(chunks, hear, faults);
  return uses;
}

/** Of one byte or four. Most opcodes of a snapshot have one, and Buffer's own methods check too much. */
function memoIndex(data: Buffer, start: number, end: number): number {
  if (end - start === 1) return data[start]!;
  return (data[start]! | (data[start + 1]! << 8) | (data[start + 2]! << 16) | (data[start + 3]! << 24)) >>> 0;
}

function literal(op: number, data: Buffer, start: number, end: number): unknown {
  switch (op) {
    case Op.emptyDict:
      return new Map();
    case Op.emptyList:
    case Op.emptyTuple:
    case Op.emptySet:
      return [];
    case Op.none:
      return null;
    case Op.true:
    case Op.false:
      return op === Op.true;
    case Op.byte:
    case Op.short:
      return data.readUIntLE(start, end - start);
    case Op.int:
    case Op.long: {
      let value = end > start && data[end - 1]! >= 0x80 ? -1 : 0;
      for (let at = end - 1; at >= start; at--) value = value * 256 + data[at]!;
      return value;
    }
    case Op.float:
      return data.readDoubleBE(start);
    default:
      return data.toString("utf8", start, end);
  }
}
