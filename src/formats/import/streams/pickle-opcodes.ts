/** Splits a pickle of protocol 2 to 5 into opcodes, as Python's pickletools describes them. */
import type { Faults } from "./input.ts";

/** The opcodes of plain data. There is none here that finds, builds or calls anything. */
export const Op = {
  proto: 0x80,
  frame: 0x95,
  stop: 0x2e,
  mark: 0x28,
  none: 0x4e,
  true: 0x88,
  false: 0x89,
  byte: 0x4b,
  short: 0x4d,
  int: 0x4a,
  long: 0x8a,
  float: 0x47,
  shortText: 0x8c,
  text: 0x58,
  shortOldText: 0x55,
  oldText: 0x54,
  shortBytes: 0x43,
  bytes: 0x42,
  emptyList: 0x5d,
  emptyTuple: 0x29,
  emptySet: 0x8f,
  emptyDict: 0x7d,
  tuple: 0x74,
  tuple1: 0x85,
  tuple2: 0x86,
  tuple3: 0x87,
  frozenSet: 0x91,
  append: 0x61,
  appends: 0x65,
  addItems: 0x90,
  setItem: 0x73,
  setItems: 0x75,
  memoize: 0x94,
  shortPut: 0x71,
  put: 0x72,
  shortGet: 0x68,
  get: 0x6a,
} as const;

/** GLOBAL, STACK_GLOBAL, REDUCE, BUILD, INST, OBJ, NEWOBJ and its _EX, the EXTs and the persistent ids. */
const CODE_OPCODES = [0x63, 0x93, 0x52, 0x62, 0x69, 0x6f, 0x81, 0x92, 0x82, 0x83, 0x84, 0x50, 0x51];
const LONGEST_OPERAND = 64 << 20;

/** The bytes that follow each opcode, or -1 if it is not read. Where `IS_COUNTED`, they give the length of more. */
const OPERAND_BYTES = new Int8Array(256).fill(-1);
const IS_COUNTED = new Uint8Array(256);
for (const op of Object.values(Op)) OPERAND_BYTES[op] = 0;
for (const op of [Op.proto, Op.byte, Op.shortPut, Op.shortGet]) OPERAND_BYTES[op] = 1;
for (const op of [Op.long, Op.shortText, Op.shortOldText, Op.shortBytes]) OPERAND_BYTES[op] = IS_COUNTED[op] = 1;
for (const op of [Op.text, Op.oldText, Op.bytes]) OPERAND_BYTES[op] = IS_COUNTED[op] = 4;
for (const op of [Op.int, Op.put, Op.get]) OPERAND_BYTES[op] = 4;
for (const op of [Op.float, Op.frame]) OPERAND_BYTES[op] = 8;
OPERAND_BYTES[Op.short] = 2;

/** Its operand is `data` from `start` up to `end`. */
export type OpcodeListener = (op: number, data: Buffer, start: number, end: number) => void;

export async function readOpcodes(chunks: AsyncIterable<Buffer>, hear: OpcodeListener, faults: Faults): Promise<void> {
  let waiting: Buffer[] = [];
  let waitingBytes = 0;
  let neededBytes = 1;
  let offset = 0;
  let hasStopped = false;
  // Reading on after the end lets gzip check its sum.
  for await (const chunk of chunks) {
    if (hasStopped) continue;
    waiting.push(chunk);
    waitingBytes += chunk.length;
    if (waitingBytes < neededBytes) continue;
    const data = Buffer.concat(waiting);
    let at = 0;
    for (neededBytes = 1; at < data.length && !hasStopped; ) {
      const op = data[at]!;
      const width = OPERAND_BYTES[op]!;
      if (width < 0) throw refusal(op, offset + at, faults);
      let start = at + 1;
      let end = start + width;
      if (IS_COUNTED[op] && end <= data.length) {
        const length = data.readUIntLE(start, width);
        if (length > LONGEST_OPERAND) throw faults.foreign("a pickle with a string of over 64 MiB");
        start = end;
        end += length;
      }
      if (end > data.length) {
        neededBytes = end - at;
        break;
      }
      hear(op, data, start, end);
      hasStopped = op === Op.stop;
      at = end;
    }
    offset += at;
    waiting = [data.subarray(at)];
    waitingBytes = data.length - at;
  }
  if (!hasStopped) throw faults.cutOff("the pickle stops unfinished");
}

function refusal(op: number, offset: number, faults: Faults): Error {
  return CODE_OPCODES.includes(op)
    ? faults.foreign("a pickle that refers to Python code, which a memory snapshot never does, and none of it was run")
    : faults.damaged(`an unknown pickle opcode at byte ${offset}`);
}
