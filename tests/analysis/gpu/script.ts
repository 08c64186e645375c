/** GPU tables written as a program would make them, for what the recordings lack or cannot vary. */
import type { Row } from "../../../src/profile/schema.ts";
import { type Rows, store } from "../../profile/stored.ts";
import { stackMaker } from "../scenario.ts";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const US = 1000;
export const MS = 1000 * US;

/** Bytes a nanosecond. */
export const PINNED_RATE = 40;
export const PAGEABLE_RATE = 8;
export const LINK_RATE = 64;
/** What a blocking call takes beyond its copy. */
export const CALL_NS = 8 * US;

export interface Pointer {
  address: number | null;
  kind: string | null;
  id: number | null;
  device?: number;
}

export const at = (pointer: Pointer, offset: number): Pointer => ({ ...pointer, address: pointer.address! + offset });
export const PAGEABLE: Pointer = { address: 2 ** 33, kind: "pageable", id: null };
export const PINNED: Pointer = { address: 2 ** 34, kind: "pinned", id: null };

export function times(count: number, body: (round: number) => void): void {
  for (let round = 0; round < count; round++) body(round);
}

/** One process. Each step takes its turn, unless it is given times. `where` is a function, or a stack as in scenario.ts. */
export class Script {
  now = MS;
  recording: Partial<Row<"gpu_recordings">> = {};
  /** Without any, the events are complete throughout. */
  spans: [number, number][] = [];
  linkRate: number | null = LINK_RATE;
  range: string | null = null;
  private calls = 0;
  private nextAddress = 2 ** 40;

  constructor(
    readonly rows: Required<Rows>,
    private readonly stackOf: (stack: string) => number,
    readonly process_id: number,
  ) {}

  /** Makes a call, which lasts until `end_ns`. */
  private origin(name: string, where: string | null, end_ns: number) {
    const { process_id, range, now } = this;
    const stack_id = where === null ? null : this.stackOf(where.includes(" ") ? where : `${where} /home/u/app.cu:1`);
    const origin = { process_id, call_id: ++this.calls, stack_id, range };
    this.rows.gpu_calls.push({ ...origin, name, start_ns: now, end_ns });
    this.rows.gpu_totals.push({ ...origin, kind: "call", name, count: 1, time_ns: end_ns - now });
    this.now = end_ns;
    return origin;
  }

  private total(kind: string, work: Partial<Row<"gpu_copies">>, more: Partial<Row<"gpu_totals">>) {
    this.rows.gpu_totals.push({ ...work, kind, count: 1, time_ns: work.end_ns! - work.start_ns!, ...more });
  }

  call(name: string, ns: number) {
    this.origin(name, null, this.now + ns);
  }

  allocate(where: string, bytes: number, more: Partial<Row<"gpu_allocations">> = {}): Pointer {
    const { allocate_ns = US, space = "device", device = 0, address = this.nextAddress } = more;
    const origin = this.origin("cudaMalloc", where, this.now + allocate_ns!);
    const block = { space, device, kind: "plain", address, bytes, start_ns: this.now, allocate_ns, ...more };
    this.rows.gpu_allocations.push({ ...origin, ...block, allocation_id: origin.call_id });
    this.nextAddress += Math.ceil(bytes / (2 * MiB)) * 2 * MiB;
    return { address, kind: space, id: origin.call_id, device: device! };
  }

  free({ id }: Pointer, free_ns = US) {
    const { call_id } = this.origin("cudaFree", null, this.now + free_ns);
    const block = this.rows.gpu_allocations.find(
      (row) => row.process_id === this.process_id && row.allocation_id === id,
    );
    Object.assign(block!, { end_ns: this.now, free_call_id: call_id, free_ns });
  }

  kernel(ns = 2 * US, more: Partial<Row<"gpu_kernels">> = {}) {
    const timing = { start_ns: this.now, end_ns: this.now + ns, ...more };
    const origin = this.origin("cudaLaunchKernel", null, "start_ns" in more ? this.now : timing.end_ns);
    const work = { ...origin, device: 0, stream: 7, kernel_id: 1, ...timing };
    this.rows.gpu_kernels.push(work);
    this.total("kernel", work, {});
  }

  copy(
    where: string | null,
    target: Pointer,
    source: Pointer,
    bytes: number,
    more: Partial<Row<"gpu_copies">> & { ns?: number } = {},
  ) {
    const [from, to] = [source, target].map(({ device }) => (device === undefined ? "h" : "d"));
    const direction = from === "d" && to === "d" && source.device !== target.device ? "p2p" : `${from}2${to}`;
    const rate = [source.kind, target.kind].includes("pageable") ? PAGEABLE_RATE : PINNED_RATE;
    const { ns = Math.max(Math.round(bytes / rate), US), ...given } = more;
    const timing = { start_ns: this.now + CALL_NS, end_ns: this.now + CALL_NS + ns, ...given };
    const work = {
      ...this.origin("cudaMemcpy", where, "start_ns" in more ? this.now : timing.end_ns),
      ...{
        device: source.device ?? target.device,
        stream: 7,
        direction,
        bytes,
        width_bytes: bytes,
        height: 1,
        depth: 1,
      },
      ...{ source_address: source.address, source_kind: source.kind, source_allocation_id: source.id },
      ...{ target_address: target.address, target_kind: target.kind, target_allocation_id: target.id },
      ...timing,
    };
    this.rows.gpu_copies.push(work);
    this.total("copy", work, { name: direction, min_bytes: 2 ** Math.floor(Math.log2(bytes)) });
  }

  memset(where: string, target: Pointer, bytes: number) {
    const timing = { start_ns: this.now, end_ns: this.now + US };
    const place = { target_address: target.address, target_kind: target.kind, target_allocation_id: target.id };
    const work = { ...this.origin("cudaMemset", where, timing.end_ns), ...timing, ...place, stream: 7, bytes };
    this.rows.gpu_memsets.push(work);
    this.total("memset", work, {});
  }

  /** It takes a millisecond. */
  migrate(kind: string, { address, id }: Pointer, bytes: number, cause = "coherence") {
    const event = { process_id: this.process_id, device: 0, start_ns: this.now, end_ns: this.now + MS, bytes };
    this.rows.gpu_managed_events.push({ ...event, kind, cause, address: address!, allocation_id: id });
    this.total("managed", event, { name: kind, allocation_id: id });
    this.now += MS;
  }

  finish() {
    const { rows, process_id, now, linkRate } = this;
    const end_ns = now + 1000 * MS;
    rows.processes.push({ process_id, host: "node1", pid: 100 + process_id, ending: "exit", exit_code: 0, end_ns });
    rows.gpu_recordings.push({ process_id, timeline: true, all_kernels: true, ...this.recording });
    for (const [start_ns, until] of this.spans.length > 0 ? this.spans : [[0, end_ns]]) {
      rows.gpu_spans.push({ process_id, start_ns, end_ns: until });
    }
    for (const device of [0, 1]) {
      rows.devices.push({ process_id, device });
      rows.gpu_streams.push({ process_id, device, stream: 7, kind: "default" });
      rows.gpu_properties.push({
        process_id,
        device,
        link_bytes_per_second: linkRate && (linkRate * 1e9) / (device + 1),
      });
    }
  }
}

/** A profile with one process for each program. */
export function gpuScenario(...programs: ((script: Script) => void)[]): Promise<string> {
  const rows = new Proxy({} as Required<Rows>, { get: (tables, name: keyof Rows) => (tables[name] ??= []) });
  const stackOf = stackMaker(rows);
  for (const [index, program] of programs.entries()) {
    const script = new Script(rows, stackOf, index + 1);
    program(script);
    script.finish();
  }
  rows.gpu_kernel_names.push({ kernel_id: 1, name: "work(float*)", symbol: "_Z4workPf" });
  return store({ ...rows });
}
