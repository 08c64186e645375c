import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { kernelAccess } from "./access.ts";
import { analyses } from "./analyses.ts";
import { attach } from "./attach.ts";
import { shortProcesses, stackFootprint } from "./footprint.ts";
import { gpuStep } from "./gpu.ts";
import { imports } from "./imports.ts";
import {
  type Command,
  geometricMean,
  medians,
  printRow,
  realPython,
  recordedReport,
  required,
  run,
  times,
  underHeaptrack,
  underTidemark,
} from "./measure.ts";
import { numa } from "./numa.ts";
import { poolStep } from "./pools.ts";
import { pythonPackage } from "./python-package.ts";
import { manyRanks } from "./ranks.ts";
import { resident } from "./resident.ts";
import { savings } from "./savings.ts";
import { liveBlocks, manyAllocations } from "./scale.ts";
import { tenfold } from "./tenfold.ts";
import { tensorChecks } from "./tensors.ts";
import { torchOnHost } from "./torch-host.ts";
import { scanTimes, verdicts } from "./verdicts.ts";
import { viewer } from "./viewer.ts";
import { gpuReport, help, otherCommands, toReport, torchReport } from "./waiting.ts";
import { compiled, WORKLOADS, workloadFile } from "./workloads.ts";

export interface Choice {
  rounds: number;
  workloads: string[];
  /** The benchmarks of scale run at a fraction of their size. */
  small: boolean;
}

interface Benchmark {
  title: string;
  /** It runs only when it is named. */
  optIn?: boolean;
  /** Even Python's smallest objects come from malloc, as the workload `python` needs. Users do not run it so. */
  pythonOnMalloc?: boolean;
  run(choice: Choice): void | Promise<void>;
}

const SAMPLE_SIZE = "512K";

const printHeaptrackHeading = (): void =>
  printRow("", "native s", "tidemark", "heaptrack", "share of added", "our count", "their count");

/** Returns the CPU time that Tidemark adds, as a share of what heaptrack adds. */
function besideHeaptrack(name: string, command: Command, rounds: number): number {
  const commands = { native: command, ours: underTidemark(command), peer: underHeaptrack(command) };
  run(commands.ours);
  const counts = [
    recordedReport().spaces.heap!.count,
    /^\s*allocations:\s*(\d+)/m.exec(run(commands.peer).stderr)?.[1] ?? "?",
  ];
  const { native, ours, peer } = medians(commands, rounds);
  const share = (ours - native) / (peer - native);
  printRow(name, native.toFixed(2), times(ours / native), times(peer / native), share.toFixed(2), ...counts);
  return share;
}

function overhead({ rounds, workloads }: Choice): void {
  printHeaptrackHeading();
  const shares = workloads.map((name) => besideHeaptrack(name, WORKLOADS[name]!(), rounds));
  printRow("geometric mean", "", "", "", geometricMean(shares).toFixed(2));
}

function sample({ rounds, workloads }: Choice): void {
  const sampled = (command: Command): Command => underTidemark(command, "--sample", SAMPLE_SIZE);
  printRow("", "native s", "start-up s", "sampled");
  const ratios = workloads.map((name) => {
    const command = WORKLOADS[name]!();
    const commands = { native: command, ours: sampled(command), idle: ["/bin/true"], oursIdle: sampled(["/bin/true"]) };
    const { native, ours, idle, oursIdle } = medians(commands, rounds);
    const ratio = (ours - (oursIdle - idle)) / native;
    printRow(name, native.toFixed(2), (oursIdle - idle).toFixed(3), times(ratio));
    return ratio;
  });
  printRow("geometric mean", "", "", times(geometricMean(ratios)));
}

function threads({ rounds }: Choice): void {
  const program = compiled("gcc", "allocating_threads.c");
  const nanoseconds = (command: Command): number => Number(/^ns (\S+)/m.exec(run(command).stdout)![1]);
  const tools = { native: (command: Command): Command => command, tidemark: underTidemark, heaptrack: underHeaptrack };
  printRow("", "1 thread, ns", "2 threads, ns", "ratio");
  for (const [name, under] of Object.entries(tools)) {
    const { one, two } = medians({ one: under([program, "1"]), two: under([program, "2"]) }, rounds, nanoseconds);
    printRow(name, one.toFixed(1), two.toFixed(1), times(two / one));
  }
}

function producerConsumer({ rounds }: Choice): void {
  printHeaptrackHeading();
  besideHeaptrack("producer-consumer", [compiled("gcc", "producer_consumer.c")], rounds);
}

function pythonStacks({ rounds }: Choice): void {
  const memray = required("memray", "install it with: micromamba create -p DIR -c conda-forge memray");
  const python = join(dirname(realpathSync(memray)), "python3");
  const script = workloadFile("python_stacks.py");
  const compare = (label: string, trace: string, ...memrayFlags: string[]): void => {
    const peer = [python, "-m", "memray", "run", "--quiet", "--force", "-o", "peer.bin", ...memrayFlags];
    const commands = {
      native: [python, script],
      ours: underTidemark([python, script], "--trace", trace),
      peer: [...peer, script],
      peerNative: [...peer, "--native", script],
    };
    const { native, ...others } = medians(commands, rounds);
    printRow(label, native.toFixed(2), ...Object.values(others).map((seconds) => times(seconds / native)));
  };
  printRow("", "native s", "tidemark", "memray", "memray --native");
  compare("calls of malloc", "heap");
  compare("small objects too", "python-objects", "--trace-python-allocators");
}

function smallObjects({ rounds }: Choice): void {
  const command = [realPython(), workloadFile("small_objects.py")];
  const commands = {
    native: command,
    sampled: underTidemark(command),
    exact: underTidemark(command, "--trace", "python-objects"),
    idle: underTidemark(["/bin/true"]),
  };
  const { native, sampled, exact, idle } = medians(commands, rounds);
  printRow("", "native s", "start-up s", "default", "python-objects");
  printRow(
    "small objects",
    native.toFixed(2),
    idle.toFixed(3),
    ...[sampled, exact].map((ours) => times((ours - idle) / native)),
  );
}

export const BENCHMARKS: Record<string, Benchmark> = {
  overhead: { title: "CPU time of `run --raw` against native, beside heaptrack", run: overhead, pythonOnMalloc: true },
  sample: {
    title: `CPU time of --sample ${SAMPLE_SIZE} against native, start-up aside`,
    run: sample,
    pythonOnMalloc: true,
  },
  threads: { title: "CPU time per malloc and free, alone and beside a second allocating thread", run: threads },
  "producer-consumer": { title: "CPU time when one thread frees what another allocates", run: producerConsumer },
  "python-stacks": { title: "CPU time of recording Python stacks against native, beside memray", run: pythonStacks },
  "small-objects": {
    title: "CPU time of an object-heavy Python script against native, start-up aside",
    run: smallObjects,
  },
  "python-package": {
    title: "CPU seconds that `record` and the pytest plugin add, beside memray's Tracker and pytest-memray",
    run: pythonPackage,
    optIn: true,
  },
  "torch-host": {
    title: "CPU time of importing PyTorch, and of a step on tiny tensors, against native",
    run: torchOnHost,
    optIn: true,
  },
  "to-report": {
    title: "wall time from the start to a printed report, beside heaptrack and heaptrack_print",
    run: toReport,
    pythonOnMalloc: true,
  },
  verdicts: {
    title: "bytes lost by installed programs, clean and with a planted leak, beside Valgrind",
    run: verdicts,
  },
  scan: { title: "the time of one scan for lost blocks, beside LeakSanitizer's", run: scanTimes },
  resident: { title: "what the counts of resident pages explain and cost", run: resident, optIn: true },
  attach: {
    title: "the pause of `attach` and the cost of `watch`, on three services that leak",
    run: attach,
    optIn: true,
  },
  "torch-report": {
    title: "the same wait after PyTorch on the CPU, beside its native time",
    run: torchReport,
    optIn: true,
  },
  "gpu-report": { title: "the wait from a GPU program's end to its report", run: gpuReport, optIn: true },
  commands: {
    title: "`top` on many stacks, HTML of many processes, and flames of a deep recursion",
    run: otherCommands,
  },
  imports: { title: "`import` of large files, beside heaptrack_print and pprof", run: imports, pythonOnMalloc: true },
  help: { title: "wall time of --help, beside Node's own start", run: help },
  allocations: { title: "75 million allocations from 50,000 stacks over 256 threads", run: manyAllocations },
  "live-blocks": { title: "the collector's memory for each of 10 million live blocks", run: liveBlocks },
  stacks: { title: "the collector's memory for each of 200,000 distinct stacks", run: stackFootprint },
  forks: { title: "CPU time and disk of 1,000 short children", run: shortProcesses },
  tenfold: { title: "what ten times the allocations, stacks, GPU events or ranks cost", run: tenfold },
  analyses: { title: "what ten times the rows cost each analysis, along five axes", run: analyses, optIn: true },
  numa: { title: "CPU time of the NUMA traces against native", run: numa },
  viewer: { title: "wall time of the viewer in Chromium, on 1 million stacks and 5 million GPU events", run: viewer },
  ranks: { title: "`report` on 1,024 ranks of MPICH", run: (choice) => manyRanks("mpich", choice) },
  "ranks-openmpi": {
    title: "the same with Open MPI, whose captures take 6 GB",
    run: (choice) => manyRanks("openmpi", choice),
    optIn: true,
  },
  gpu: { title: "the step time of a launch-bound PyTorch loop under --trace cuda", run: gpuStep, optIn: true },
  pools: { title: "the same loop and a decoding loop, beside PyTorch's recorder", run: poolStep, optIn: true },
  access: { title: "a kernel that only reaches memory, under --trace kernel-access", run: kernelAccess, optIn: true },
  savings: { title: "predicted against measured savings of the faults in examples/cuda", run: savings, optIn: true },
  tensors: {
    title: "a Llama's categories against its own sums, and predicted against measured savings",
    run: tensorChecks,
    optIn: true,
  },
};
