const TIMED = ["timeNs", "count", "meanNs"] as const;
const TRANSFERS = [...TIMED, "bytes", "meanSize", "pageableBytes", "bytesPerSecond", "efficiency"] as const;

/** The GPU's views of `top`, and what each can be sorted by. */
export const GPU_VIEWS = {
  direction: [...TRANSFERS, "overlapShare", "smallCount", "largeCount", "repeatedCount"],
  transfer: TRANSFERS,
  "transfer-range": TRANSFERS,
  "transfer-size": ["minSize", ...TRANSFERS],
  copy: [...TIMED, "size", "bytes", "bytesPerSecond"],
  "copy-pattern": ["bytes", "count", "timeNs", "size", "inBytes", "outBytes", "reuseShare", "reuseNs"],
  kernel: [...TIMED, "maxNs", "registers", "sharedBytes", "localBytes"],
  call: TIMED,
  "library-call": [...TIMED, "kernelCount", "kernelNs", "copiedBytes", "allocatedBytes"],
  stream: ["timeNs", "utilisation", "kernelCount", "kernelNs", "copyCount", "copyNs"],
  graph: ["timeNs", "count", "launchNs", "nodeCount", "kernelCount"],
  "graph-node": ["timeNs", "count", "bytes"],
  migration: ["bytes", "timeNs", "size", "h2dBytes", "d2hBytes", "cpuFaults", "gpuFaults", "gpuFaultNs"],
  "gpu-variable": ["bytes"],
  address: ["bytes"],
} as const;

export type GpuView = keyof typeof GPU_VIEWS;

export function isGpuView(by: string): by is GpuView {
  return Object.hasOwn(GPU_VIEWS, by);
}
