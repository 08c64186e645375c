/** SQLite exports of Nsight Systems. Versions differ in their tables and columns, so each is looked for. */

import { basename } from "node:path/posix";
import { sum } from "d3-array";
import { counted } from "../../analysis/units.ts";
import { memoize } from "../../memoize.ts";
import { NVTX_DOMAIN_CREATE, NVTX_THREAD_NAME, NVTX_TYPES } from "../nsys-enums.ts";
import type { Importer } from "./importer.ts";
import { readDescriptions } from "./nsys/descriptions.ts";
import { EVENT_TABLES, processOf, type Reading, readEvents } from "./nsys/events.ts";
import { ExportFile } from "./nsys/export-file.ts";
import { int, long, size, text } from "./trace/values.ts";

const TABLES = ["CUDA_CALLCHAINS", "NVTX_EVENTS", ...Object.keys(EVENT_TABLES)];
const SIGNATURES = [...TABLES, "StringIds", "META_DATA_EXPORT", "EXPORT_META_DATA"];
const RANGE_KINDS = new Map<unknown, string>(Object.entries(NVTX_TYPES).map(([kind, type]) => [type, kind]));
/** The modules that record a call, at the top of its chain. */
const RECORDER = /^lib(?:ToolsInjection|cupti)/;
const SEVERITY_WARNING = 2;

export const nsysSqlite: Importer = {
  title: "an Nsight Systems export",
  recognises: (head) => head.toString("latin1", 0, 16) === "SQLite format 3\0",
  read: (job) =>
    ExportFile.read(job, async (file) => {
      if (file.has("StringTable")) throw job.input.foreign("a file of nvprof, whose tables only look like an export's");
      if (!SIGNATURES.some((table) => file.has(table))) throw job.input.foreign("an SQLite database of something else");
      const total = 1 + sum(TABLES, (table) => file.rowCount(table));
      let done = 0;
      file.onRows = (count) => {
        done += count;
        job.onRead(Math.min(done / total, 1));
      };
      const reading = { file, trace: job.trace, stacks: new Map() };
      await readCallChains(reading);
      await readEvents(reading);
      await readRanges(reading);
      await readDescriptions(reading);
      await warnOfGaps(reading);
    }),
};

/** The rows of a chain are adjacent, since its id leads the table's key. */
async function readCallChains({ file, trace, stacks }: Reading): Promise<void> {
  const frameOf = memoize((key: string): number | null => {
    const [symbol, moduleId, address] = JSON.parse(key) as unknown[];
    const module = file.string(moduleId);
    if (RECORDER.test(basename(module ?? ""))) return null;
    const name =
      (symbol !== null && file.string(symbol)) || `${basename(module ?? "")}+0x${(size(address) ?? 0).toString(16)}`;
    return trace.code.frame({ kind: "native", function: name, module });
  });
  let chain: { depth: number; frame: number }[] = [];
  let chainId: unknown;
  const endChain = (): void => {
    const frames = chain.sort((a, b) => a.depth - b.depth).map(({ frame }) => frame);
    if (frames.length > 0) stacks.set(chainId, trace.code.stackOf(frames));
    chain = [];
  };
  const visit = (row: Readonly<Record<string, unknown>>): void => {
    if (row.id !== chainId) endChain();
    chainId = row.id;
    const frame = frameOf(
      JSON.stringify(row.unresolved ? [null, row.module, row.originalIP] : [row.symbol, row.module]),
    );
    if (frame !== null) chain.push({ depth: int(row.stackDepth) ?? 0, frame });
  };
  await file.each("CUDA_CALLCHAINS", "id! stackDepth symbol module unresolved originalIP", visit);
  endChain();
}

async function readRanges({ file, trace }: Reading): Promise<void> {
  const domains = new Map<string, string>();
  await file.each("NVTX_EVENTS", "start! end eventType text textId globalTid domainId", (row) => {
    const name = text(row.text) ?? file.string(row.textId) ?? "";
    const domainKey = `${row.process} ${row.domainId}`;
    const kind = RANGE_KINDS.get(row.eventType ?? NVTX_TYPES.push);
    if (row.eventType === NVTX_DOMAIN_CREATE) domains.set(domainKey, name);
    if (kind === undefined && row.eventType !== NVTX_THREAD_NAME) return;
    const process = processOf(trace, row);
    const tid = int(row.tid) ?? 0;
    const thread = process.thread(tid);
    const start_ns = long(row.start);
    const end_ns = kind === "mark" ? start_ns : long(row.end);
    if (kind === undefined) process.threads.get(tid)!.name = name;
    else if (start_ns === null || (end_ns ?? start_ns) < start_ns) trace.skip();
    else process.add("scopes", { kind, thread, start_ns, end_ns, name, domain: domains.get(domainKey) });
  });
}

async function warnOfGaps({ file, trace, stacks }: Reading): Promise<void> {
  const again = (flag: string): string => `Record with nsys profile ${flag}.`;
  const hasAllocations = trace.has("memory_events");
  const hasWholeGraphs = file.rowCount("CUPTI_ACTIVITY_KIND_GRAPH_TRACE") > 0;
  trace.contents.timeline = trace.has("gpu_calls", "gpu_kernels", "gpu_copies", "gpu_memsets", "gpu_managed_events");
  if (hasWholeGraphs) trace.contents.allKernels = false;
  trace.warnOf({
    "import-gpu-only":
      hasAllocations &&
      "The file tells only of CUDA's memory, while it was recording: not of the heap or a framework's tensors, nor of leaks.",
    "import-no-allocations": !hasAllocations && `The file has no allocations. ${again("--cuda-memory-usage=true")}`,
    "import-no-lines": stacks.size > 0 && "The file's stacks name functions, not lines.",
    "import-no-stacks":
      stacks.size === 0 &&
      `The file has no stacks, so NVTX ranges stand for your code. ${again("--cudabacktrace=all")}`,
    "import-no-timeline":
      !trace.contents.timeline && `The file has no CUDA calls, kernels or copies. ${again("--trace=cuda")}`,
    "import-graphs-whole":
      hasWholeGraphs && `The totals lack the work within CUDA graphs. ${again("--cuda-graph-trace=node")}`,
  });
  trace.warnOfCopies();
  const complaints: string[] = [];
  await file.each("DIAGNOSTIC_EVENT", "severity text", ({ severity, text: message }) => {
    const isComplaint = severity === SEVERITY_WARNING || severity === SEVERITY_WARNING + 1;
    if (isComplaint && /CUDA|CUPTI/.test(text(message) ?? "")) complaints.push(`${message}`.slice(0, 200));
  });
  if (complaints.length === 0) return;
  trace.warn(
    "import-diagnostics",
    `Nsight Systems noted ${counted(complaints.length, "problem")} with CUDA: ${complaints[0]}`,
  );
}
