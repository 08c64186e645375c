import type { JSX } from "preact";
import { CallGraphPage } from "./call-graph.tsx";
import { CallTreePage } from "./call-tree.tsx";
import { FlamePage } from "./flame.tsx";
import { GlobalsPage } from "./globals.tsx";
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
  /** It has nothing to show without allocations. */
  needsSites?: boolean;
  ignoresSpace?: boolean;
  ignoresTime?: boolean;
  /** How far it follows a chosen time, if not wholly. */
  timeNote?: string;
}

const code = { group: "Code", needsSites: true };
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
];
