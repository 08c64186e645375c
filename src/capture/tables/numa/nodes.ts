import type { AccessClass } from "../../../profile/tables/numa.ts";
import type { CaptureRecord } from "../../capture-file.ts";

/** What the kernel gives for a node's own memory, and commonly for that of another socket. */
const USUAL_DISTANCES = { own: 10, other: 20 };

/** The nodes of one process, and how an access stands between two of them. */
export class Nodes {
  private readonly distances = new Map<number, Map<number, number>>();
  /** For each node without CPUs, how far the nearest CPUs are. */
  private readonly nearestCpus = new Map<number, number>();

  constructor(readonly records: CaptureRecord<"NumaNode">[]) {
    for (const { node, distances } of records) {
      const listed = distances.trim().split(/\s+/).map(Number);
      const usual = (other: number): number => (other === node ? USUAL_DISTANCES.own : USUAL_DISTANCES.other);
      this.distances.set(node, new Map(records.map((to, index) => [to.node, listed[index] || usual(to.node)])));
    }
    const withCpus = records.filter(({ cpus }) => cpus !== "");
    for (const { node } of records.filter(({ cpus }) => cpus === "")) {
      this.nearestCpus.set(node, Math.min(...withCpus.map((from) => this.distance(from.node, node))));
    }
  }

  distance(from: number, to: number): number {
    return this.distances.get(from)?.get(to) ?? USUAL_DISTANCES.other;
  }

  classify(access: CaptureRecord<"NumaAccess">): { class: AccessClass; cross_node: boolean } {
    const { node, threadNode, threadPinned, pagePinned } = access;
    if (node < 0) return { class: "unplaced", cross_node: false };
    const nearest = this.nearestCpus.get(node);
    const cross_node = nearest === undefined ? node !== threadNode : this.distance(threadNode, node) > nearest;
    if (!threadPinned) return { class: pagePinned ? "unpinnedThread" : "unpinnedBoth", cross_node };
    if (nearest !== undefined) return { class: cross_node ? "remoteCpuless" : "localCpuless", cross_node };
    if (!pagePinned) return { class: "unpinnedPage", cross_node };
    return { class: cross_node ? "remote" : "local", cross_node };
  }
}
