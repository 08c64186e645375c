import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { CaptureFile } from "../../../src/capture/capture-file.ts";

/** The number of allocations from each stack, which is named by a hash of all its frames' offsets. */
function countsIn(profile: string) {
  const captures = readdirSync(join(profile, "captures")).map((name) =>
    CaptureFile.read(join(profile, "captures", name)),
  );
  const capture = captures.findLast((one) => one.first("Tally"))!;
  const ours = new Set([...capture.all("Module")].filter((module) => module.isCollector).map(({ ref }) => ref));
  const frames = new Map([...capture.all("NativeFrame")].map((frame) => [frame.ref, frame]));
  const hashes = new Map([[0, 0n]]);
  for (const { ref, parent, frame } of capture.all("Node")) {
    const { module = 0, offset = -1 } = frames.get(frame) ?? {};
    const outer = hashes.get(parent)!;
    hashes.set(ref, ours.has(module) ? outer : BigInt.asUintN(64, (outer + BigInt(offset + 1)) * 0x9e3779b97f4a7c15n));
  }
  const heap = [...capture.all("Gauge")].find(({ space }) => space === "heap")!.ref;
  const sites = new Map([...capture.all("Site")].map((site) => [site.ref, site]));
  const counts = new Map<string, number>();
  for (const { site, allocated } of capture.all("Tally")) {
    const { gauge, native } = sites.get(site)!;
    const hash = String(hashes.get(native));
    if (gauge === heap) counts.set(hash, (counts.get(hash) ?? 0) + allocated[0]!);
  }
  return counts;
}

/** Compares a profile that no command has read yet with what programs/libgcc_oracle.c wrote. */
export function expectLibgccsStacks(profile: string, oracleOutput: string) {
  const ours = countsIn(profile);
  const lines = readFileSync(oracleOutput, "utf8").trim().split("\n");
  const theirs = lines.map((line) => line.split(" ") as [string, string]);
  expect(theirs.reduce((sum, [, count]) => sum + Number(count), 0)).toBeGreaterThan(10_000);
  const differing = theirs.filter(([hash, count]) => ours.get(hash) !== Number(count));
  // The collector has libc allocate once, to hear of the return from main.
  expect(differing.slice(0, 10).map(([hash, count]) => `${count} by libgcc, ${ours.get(hash)} by us`)).toEqual([
    "1 by libgcc, undefined by us",
  ]);
  expect(ours.size).toBe(theirs.length - 1);
}
