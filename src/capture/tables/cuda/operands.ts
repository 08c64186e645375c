import { bisector, group, sum } from "d3-array";
import type { CaptureFile, CaptureRecord } from "../../capture-file.ts";

export type Operands = Omit<CaptureRecord<"CudaOperands">, "ref" | "index" | "call"> & { index?: number };

/** A copy or memset as the GPU timed it. */
export interface Timed {
  ref: number;
  call: number;
  node: number;
  graph: number;
  bytes: number;
  count?: number;
  startNs: number;
}

const inCallOrder = bisector(({ call }: { call: number }) => call);

export const bytesOf = ({ width, height, depth }: Operands): number => width * height * depth;

/**
 * Shares the copies that one call asked for among the records that timed them, by `ref`. CUPTI reports a batch in
 * order, with neighbours joined. Where the bytes do not bear that out, nothing is guessed.
 */
export function matchInOrder(asked: Operands[], timed: Timed[]): Map<number, Operands[]> {
  const matches = new Map<number, Operands[]>();
  let next = 0;
  for (const { ref, bytes, count = 1 } of timed) {
    const parts = asked.slice(next, next + count);
    next += count;
    if (parts.length !== count || sum(parts, bytesOf) !== bytes) return new Map();
    matches.set(ref, parts);
  }
  return next === asked.length ? matches : new Map();
}

/** Joins CUPTI's records, which have times, to the calls' operands, which have pointers. */
export class OperandJoin {
  private readonly byCall: Map<number, Operands[]>;
  private readonly byNode: Map<string, CaptureRecord<"CudaNodeOperands">[]>;
  private readonly hashes = new Map<string, number>();
  private readonly matches = new Map<number, Operands[]>();

  constructor(capture: CaptureFile, work: Timed[]) {
    this.byCall = group(capture.all("CudaOperands"), ({ call }) => call);
    this.byNode = group(capture.all("CudaNodeOperands"), ({ graph, node }) => `${graph} ${node}`);
    for (const { call, index, hash } of capture.all("CudaHash")) this.hashes.set(`${call} ${index}`, hash);

    const timedByCall = group(work, ({ call }) => call);
    for (const [call, asked] of this.byCall) {
      asked.sort((a, b) => a.index! - b.index!);
      const timed = timedByCall.get(call)?.sort((a, b) => a.startNs - b.startNs) ?? [];
      for (const [ref, parts] of matchInOrder(asked, timed)) this.matches.set(ref, parts);
    }
  }

  /** The copies that a record stands for, if they are known. */
  operandsOf(timed: Timed): Operands[] | undefined {
    if (timed.node === 0) return this.matches.get(timed.ref);
    const set = this.lastSet(timed, timed.node);
    const forgotten = this.lastSet(timed, 0);
    return set && set.call > (forgotten?.call ?? 0) && bytesOf(set) === timed.bytes ? [set] : undefined;
  }

  isBatch(call: number): boolean {
    return (this.byCall.get(call)?.length ?? 0) > 1;
  }

  hashOf(call: number, operands: Operands): number | null {
    return this.hashes.size === 0 ? null : (this.hashes.get(`${call} ${operands.index}`) ?? null);
  }

  private lastSet({ graph, call }: Timed, node: number): CaptureRecord<"CudaNodeOperands"> | undefined {
    const history = this.byNode.get(`${graph} ${node}`);
    return history?.[inCallOrder.left(history, call) - 1];
  }
}
