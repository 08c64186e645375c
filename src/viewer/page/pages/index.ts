import type { JSX } from "preact";
import type { Outline } from "../../datasets/outline.ts";
import { CallGraphPage } from "./call-graph.tsx";
import { CallTreePage } from "./call-tree.tsx";
import { ChangesPage } from "./changes.tsx";
import { FlamePage } from "./flame.tsx";
import { GlobalsPage } from "./globals.tsx";
import { AddressMapPage, MAPPED_SPACES } from "./gpu/address-map.tsx";
import { LedgerPage } from "./gpu/ledger.tsx";
import { PoolsPage } from "./gpu/pools.tsx";
import { TrainingPage } from "./gpu/training.tsx";
import { TransfersPage } from "./gpu/transfers.tsx";
import { WorkPage } from "./gpu/work.tsx";
import { NumaCodePage } from "./numa/code.tsx";
import { NumaSummaryPage } from "./numa/summary.tsx";
import { NumaThreadsPage } from "./numa/threads.tsx";
import { ResizesPage } from "./resizes.tsx";
import { SizesPage } from "./sizes.tsx";
import { SourcePage } from "./source/source.tsx";
import { SummaryPage } from "./summary/summary.tsx";
import { StackUsePage, ThreadsPage } from "./threads.tsx";
import { TimelinePage } from "./timeline/timeline.tsx";

export interface Page {
  /** Its name in links, which must keep working. */
  id: string;
  title: string;
  group?: string;
  Body(): JSX.Element;
  /** Where this is false, the menu shows it dimmed. */
  isRecorded?(outline: Outline): boolean;
  /** It has nothing to show without allocations. */
  needsSites?: boolean;
  ignoresSpace?: boolean;
  /** The spaces that it can show, if not all. */
  spaces?: string[];
  ignoresTime?: boolean;
  /** How far it follows a chosen time, if not wholly. */
  timeNote?: string;
}

const code = { group: "Code", needsSites: true };
const gpu = { group: "GPU", ignoresSpace: true, isRecorded: ({ usedGpu }: Outline) => usedGpu };
const numa = {
  group: "NUMA",
  ignoresSpace: true,
  ignoresTime: true,
  isRecorded: ({ trace }: Outline) => trace.some((word) => word.startsWith("numa")),
};
const details = { group: "Details", needsSites: true };

/** In the order of the menu. */
export const PAGES: Page[] = [
  { id: "summary", title: "Summary", Body: SummaryPage, ignoresTime: true },
  { id: "timeline", title: "Timeline", Body: TimelinePage },
  { ...code, id: "flame", title: "Flame graph", Body: FlamePage },
  { ...code, id: "tree", title: "Call tree", Body: CallTreePage },
  { ...code, id: "graph", title: "Call graph", Body: CallGraphPage },
  { ...code, id: "source", title: "Source", Body: SourcePage },
  { ...details, id: "sizes", title: "Sizes and lifetimes", Body: SizesPage, timeNote: "for the size classes only" },
  { ...details, id: "realloc", title: "Realloc", Body: ResizesPage, timeNote: "lines that were active then" },
  { ...details, id: "threads", title: "Threads", Body: ThreadsPage, timeNote: "threads that were alive then" },
  { group: "Details", id: "stack", title: "Stack use", Body: StackUsePage, ignoresSpace: true, ignoresTime: true },
  {
    group: "Details",
    id: "globals",
    title: "Globals and TLS",
    Body: GlobalsPage,
    ignoresSpace: true,
    ignoresTime: true,
  },
  { ...gpu, id: "ledger", title: "Ledger and model", Body: LedgerPage, timeNote: "for the chart's legend" },
  { ...gpu, id: "transfers", title: "Transfers", Body: TransfersPage, timeNote: "for the first table only" },
  { ...gpu, id: "kernels", title: "Kernels and calls", Body: WorkPage, timeNote: "for the first table only" },
  {
    ...gpu,
    ignoresSpace: false,
    id: "addresses",
    title: "Address map",
    Body: AddressMapPage,
    spaces: MAPPED_SPACES,
    timeNote: "exact",
  },
  { ...gpu, id: "pools", title: "Pools", Body: PoolsPage, timeNote: "for the legends" },
  { ...gpu, id: "training", title: "Training", Body: TrainingPage, ignoresTime: true },
  { ...numa, id: "numa", title: "Placement", Body: NumaSummaryPage },
  { ...numa, id: "numa-threads", title: "Thread placement", Body: NumaThreadsPage },
  { ...numa, id: "numa-code", title: "Accesses by line", Body: NumaCodePage },
  { group: "Compare", id: "changes", title: "Changes", Body: ChangesPage, ignoresTime: true },
];
