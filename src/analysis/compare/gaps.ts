/** Which warnings keep a budget from passing. Every one does, but for what is declared here. */
import { UserError } from "../../errors.ts";
import type { Warning } from "../warnings.ts";

/** Each pattern matches the names of the figures that a warning may spoil. */
const NONE = /$^/;
const FINDINGS = /^findings/;
const TIMES = /timeNs$/;
const TIMELINE = /^(?:transfers|kernels|memsets|findings)/;
const POOL = /^(?:pool|findings)/;
const GPU = /^(?!heap|mmap|custom|resident)/;
const HOST = /^(?:heap|mmap|custom|findings)/;
const SPACES = /^(?!transfers|kernels|memsets)/;
const SUMS = /(?<!peakBytes)$/;

const DECLARED: [spoils: RegExp, codes: string][] = [
  // Names and lines are missing.
  [NONE, "unresolved-frames names-mangled debug-file-missing debug-file-mismatch debug-data-unreadable"],
  [NONE, "stack-too-deep cuda-range-names cuda-no-nvtx cuda-library-calls pool-range-names pool-backward-threads"],
  [NONE, "numa-no-disassembly cuda-profiler-refused import-no-lines"],
  // Lists are cut, and the totals are whole.
  [NONE, "threads-merged phases-unlogged numa-bindings-unlogged allocator-model-unreadable"],
  // A service may be checked while it runs, a program may stop its own workers, and a rank may have its own profile.
  [NONE, "still-running worker-stopped ranks-elsewhere"],
  [FINDINGS, "binary-missing binary-changed binary-unreadable unknown-python blocks-unlogged training-unlisted"],
  [FINDINGS, "cuda-window cuda-shared-ids cuda-too-many-objects import-no-stacks import-no-addresses import-no-times"],
  [FINDINGS, "access-cut-short access-filtered access-unpatched access-no-room access-unfinished"],
  [FINDINGS, "access-unknown-copy access-full numa-simulated numa-not-traced numa-not-instrumented numa-few-cpus"],
  [FINDINGS, "numa-no-page-sizes numa-thread-on-timer numa-thread-unsampled numa-signal-held numa-no-decoder"],
  [FINDINGS, "numa-perf-denied numa-placement-denied numa-accesses-missed"],
  [TIMES, "access-distorted"],
  [TIMELINE, "cuda-dropped cuda-shared cuda-unflushed cuda-limited cuda-filtered cuda-no-activity"],
  [TIMELINE, "import-no-timeline import-graphs-whole"],
  [/^(?:transfers\.managed|findings)/, "cuda-no-managed-events"],
  [/^(?:transfers|memsets|findings)/, "import-no-sizes"],
  [POOL, "pool-unseen"],
  [GPU, "cuda-untraced"],
  [HOST, "not-preloaded own-allocator unseen-library managed-heap unexplained-resident import-gpu-only"],
  [HOST, "unseen-allocator arena-reset"],
  [SPACES, "import-no-allocations"],
  [/^(?!pool|transfers|kernels|memsets)|leaked/, "import-tensors-only"],
  [/^(?!transfers|kernels|memsets).*(?<!peakBytes)$/, "import-began-late"],
  [SUMS, "different-ranks"],
];

const SPOILS = new Map(DECLARED.flatMap(([spoils, codes]) => codes.split(" ").map((code) => [code, spoils])));

/** The run stopped short, so its figures say nothing of a whole one. */
const NEVER_ACCEPTED = ["killed", "supervisor-killed", "job-silent", "nothing-recorded"];

/** Whether the figure may be wrong because of the warning. */
export function isGap({ code, minor }: Warning, figure: string): boolean {
  return !minor && (SPOILS.get(code)?.test(figure) ?? true);
}

export const canBeAccepted = (code: string): boolean => !NEVER_ACCEPTED.includes(code);

/** Each text is a warning's code, or `CODE:TEXT` for only those whose message has the text. */
export function parseAccepted(texts: string[]): (warning: Warning) => boolean {
  const accepted = texts.map((text) => {
    const [, code, part = ""] = /^\s*([a-z][a-z\d-]*)\s*(?::\s*(.*))?$/s.exec(text) ?? [];
    if (code === undefined) {
      throw new UserError(`${JSON.stringify(text)} is not a warning's code; accept one like static-executable`);
    }
    if (!canBeAccepted(code)) throw new UserError(`${code} cannot be accepted; record a run that comes to its end`);
    return { code, part };
  });
  return (warning) => accepted.some(({ code, part }) => code === warning.code && warning.message.includes(part));
}
