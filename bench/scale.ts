/** Sizes and counts at scale. They do not vary, so each runs once, and fails if it misses its bound. */

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Choice } from "./benchmarks.ts";
import { costOf, demand, PROFILE, printRow, queried, recordedReport, run, TIDEMARK, underTidemark } from "./measure.ts";
import { compiled } from "./workloads.ts";

const THREADS = 256;
const LARGEST_PROFILE_BYTES = 20e6;
const MOST_BYTES_A_BLOCK = 40;

function bytesIn(folder: string): number {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => statSync(join(folder, name)));
  return files.reduce((bytes, file) => bytes + (file.isFile() ? file.size : 0), 0);
}

/** Of a run of many_stacks.c. */
export function demandExactCounts(profile: string, stacks: number, each: number): void {
  const found = queried(
    profile,
    `SELECT count(DISTINCT stack_id) AS stacks, sum(bytes) AS bytes,
       count(*) FILTER (count = ${each} AND freed_count = count AND bytes = count * max_size AND freed_bytes = bytes) AS exact
     FROM sites JOIN stacks USING (stack_id) SEMI JOIN (FROM frames WHERE function = 'descend') USING (frame_id)
     WHERE space = 'heap'`,
  );
  let bytes = 0;
  for (let stack = 0; stack < stacks; stack++) bytes += each * (16 + (stack % 256));
  demand(
    found.stacks === stacks && found.exact === stacks && found.bytes === bytes,
    `${stacks} exact stacks of ${bytes} bytes were expected, but the profile has ${JSON.stringify(found)}`,
  );
}

export function manyAllocations({ small }: Choice): void {
  const [stacks, each] = small ? [5000, 300] : [50_000, 1500];
  const command = [compiled("gcc", "many_stacks.c"), ...[THREADS, stacks, each].map(String)];
  const recording = costOf(underTidemark(command));
  const captureBytes = bytesIn(PROFILE);
  const report = costOf([TIDEMARK, "report", PROFILE]);
  const profileBytes = bytesIn(PROFILE);
  printRow("", "wall s", "CPU s", "resident MB", "on disk MB");
  for (const [name, { wall, cpu, residentBytes }, bytes] of [
    ["recording", recording, captureBytes],
    ["first report", report, profileBytes],
  ] as const) {
    printRow(name, ...[wall, cpu, residentBytes / 1e6, bytes / 1e6].map((figure) => figure.toFixed(1)));
  }
  demandExactCounts(PROFILE, stacks, each);
  console.log(`each of ${stacks} stacks has exactly its ${each} allocations`);
  demand(profileBytes < LARGEST_PROFILE_BYTES, `the profile takes over ${LARGEST_PROFILE_BYTES / 1e6} MB`);
}

const availableBytes = (): number =>
  Number(/MemAvailable: *(\d+)/.exec(readFileSync("/proc/meminfo", "latin1"))![1]) * 1024;

export function liveBlocks({ small }: Choice): void {
  const count = small ? 300_000 : 10_000_000;
  const program = compiled("gcc", "live_blocks.c");
  printRow("bytes a block", "native", "recorded", "added");
  for (const bytes of [16, 256, 1024]) {
    const needed = count * (bytes + 100) * 1.1;
    demand(availableBytes() > needed, `blocks of ${bytes} B need ${(needed / 1e9).toFixed(0)} GB of free memory`);
    const command = [program, `${count}`, `${bytes}`];
    const [native, recorded] = [command, underTidemark(command)].map((each) => Number(run(each).stdout) / count);
    const added = recorded! - native!;
    printRow(`${bytes} B`, ...[native!, recorded!, added].map((figure) => figure.toFixed(1)));
    demand(recordedReport().spaces.heap!.peakBytes >= count * bytes, "the profile lacks some of the blocks");
    demand(added <= MOST_BYTES_A_BLOCK, `the collector adds over ${MOST_BYTES_A_BLOCK} bytes a block`);
  }
}
