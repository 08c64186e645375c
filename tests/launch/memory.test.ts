import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, compileText, output, ROOT, record, scratch } from "../support/index.ts";
import { captures, eventually, startRun, supervisorRows } from "./running.ts";

const MiB = 2 ** 20;
/** In steps of 8 MiB: the C library and the stack add a few, and the kernel's counters may lag by some pages. */
const roughMiB = (bytes = 0) => Math.floor((bytes + MiB) / (8 * MiB)) * 8;

/** A sample of a lone process that is taken after this call. Earlier ones may have caught it at work. */
async function nextSample(profile: string) {
  const since = Number(process.hrtime.bigint());
  const later = () => supervisorRows(profile, "resident").find((row) => row.time_ns > since);
  await eventually(later).toBeDefined();
  return later()!;
}

test("the tree's total counts shared and copy-on-write pages once", async () => {
  const { profile, child, seen, ended } = startRun([compile("tests/launch/programs/hold-memory.c")]);
  const latestTree = () => {
    const row = supervisorRows(profile, "system").at(-1);
    return [row?.process_count, roughMiB(row?.tree_bytes)];
  };
  await eventually(() => seen.stdout).toContain("alone");
  const alone = await nextSample(profile);
  await eventually(latestTree).toEqual([1, 64 + 32]);
  expect([alone.anonymous_bytes, alone.shared_memory_bytes, alone.resident_bytes].map(roughMiB)).toEqual([64, 32, 96]);
  expect(alone.virtual_bytes).toBeGreaterThan(alone.resident_bytes);

  child.stdin.write("\n");
  await eventually(latestTree).toEqual([4, 64 + 32 + 3 * 16]);
  child.stdin.end();
  expect(await ended).toBe(0);

  const system = supervisorRows(profile, "system");
  expect(roughMiB(Math.max(...system.map((row) => row.tree_bytes)))).toBeLessThan(2 * 96);
  expect(system.at(-1)!.available_bytes).toBeGreaterThan(0);
  expect(system.at(-1)!.available_bytes).toBeLessThan(totalmem());
  expect(supervisorRows(profile, "runs")).toMatchObject([{ memory_bytes: totalmem(), rank: null }]);
});

test("the child of vfork does not count its parent's memory again", () => {
  const program = compileText(
    "spawn.c",
    `#include <string.h>
     #include <unistd.h>
     char held[64 << 20];
     int main(void) {
       memset(held, 1, sizeof held);
       if (vfork() == 0) { usleep(500000); _exit(0); }
     }`,
  );
  const system = supervisorRows(record([program]).profile, "system");
  expect(roughMiB(Math.max(...system.map((row) => row.tree_bytes)))).toBe(64);
});

test("the collector's memory is given apart from the program's", async () => {
  const program = compileText(
    "small-blocks.c",
    `#include <stdio.h>
     #include <stdlib.h>
     int main(void) {
       for (int i = 0; i < 2 << 20; i++) *(volatile char*)malloc(24) = 1;
       puts("full");
       fflush(stdout);
       getchar();
     }`,
  );
  const { profile, seen } = startRun([program]);
  await eventually(() => seen.stdout).toContain("full");
  const row = await nextSample(profile);
  // glibc takes 32 bytes for each of these blocks.
  expect(Math.abs(row.anonymous_bytes - 64 * MiB)).toBeLessThan(4 * MiB);
  expect(row.collector_bytes).toBeGreaterThan(4 * MiB);
});

test("a surge just before the end shows in the high-water mark", () => {
  const program = compileText(
    "surge.c",
    `#include <string.h>
     #include <unistd.h>
     char surge[32 << 20];
     int main(void) { usleep(500000); memset(surge, 1, sizeof surge); }`,
  );
  expect(supervisorRows(record([program]).profile, "resident").at(-1)!.high_water_bytes).toBeGreaterThan(31 * MiB);
});

test("an orphan's ending is recorded", () => {
  const script = `orphan=$(sh -c 'sleep 60 >&- & echo $!'); kill -9 $orphan; while [ -e /proc/$orphan ]; do :; done; echo $orphan`;
  const { profile, stdout } = record(["sh", "-c", script]);
  const supervisor = captures(profile).find((capture) => capture.first("Run"))!;
  expect(supervisor.first("ChildEnd")).toMatchObject({ pid: Number(stdout), status: 9 });
});

describe("cgroups", () => {
  let printer: string;
  beforeAll(() => {
    const sources = ["cgroup", "proc_files"].map((name) => `${ROOT}/collectors/supervisor/${name}.cpp`);
    printer = compile("tests/launch/programs/print-cgroup.cpp", ["-O0", `-I${ROOT}/collectors`, ...sources]);
  });

  /** `@` in a file stands for the folder that holds them all. */
  function read(files: Record<string, string>) {
    const folder = scratch();
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), `${text.replaceAll("@", folder)}\n`);
    }
    return JSON.parse(output([printer, folder]));
  }

  test("version 2 takes the tightest limit above the process, and that level's use", () => {
    const found = read({
      cgroup: "0::/slurm/job/step/task",
      mountinfo: "1 0 8:1 / / rw - ext4 /dev/sda rw\n30 1 0:26 / @/c\\040g rw shared:4 - cgroup2 cgroup2 rw",
      "c g/slurm/memory.max": "9000",
      "c g/slurm/job/memory.max": "4096",
      "c g/slurm/job/memory.current": "3000",
      "c g/slurm/job/step/memory.max": "max",
      "c g/slurm/job/step/memory.current": "100",
      "c g/slurm/job/step/memory.events": "max 9\noom 5\noom_kill 2\noom_group_kill 0",
    });
    expect(found).toEqual({ limit: 4096, used: 3000, kills: 2 });
  });

  test("version 1 wins where both are mounted, also in a container that mounts only its own part", () => {
    const found = read({
      cgroup: "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/",
      mountinfo: [
        "29 1 0:25 / @/unified rw - cgroup2 cgroup2 rw",
        "30 1 0:26 /docker/a @/cpu rw - cgroup cgroup rw,cpu,cpuacct",
        "31 1 0:27 /docker/a @/memory rw - cgroup cgroup rw,memory",
      ].join("\n"),
      "memory/memory.limit_in_bytes": "8192",
      "memory/memory.usage_in_bytes": "5000",
      "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 3",
    });
    expect(found).toEqual({ limit: 8192, used: 5000, kills: 3 });
  });

  test("version 1's huge number is no limit, and an old kernel counts no kills", () => {
    const found = read({
      cgroup: "4:memory:/",
      mountinfo: "31 1 0:27 / @/memory rw - cgroup cgroup rw,memory",
      "memory/memory.limit_in_bytes": "9223372036854771712",
      "memory/memory.usage_in_bytes": "5000",
      "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0",
    });
    expect(found).toEqual({ limit: 0, used: 5000, kills: -1 });
  });

  test("without a mounted cgroup nothing is known", () => {
    expect(read({ cgroup: "0::/a", mountinfo: "" })).toEqual({ limit: 0, used: -1, kills: -1 });
  });
});

test("shared memory counts once while processes map and unmap it", () => {
  const program = compileText(
    "remap.c",
    `#define _GNU_SOURCE
     #include <string.h>
     #include <sys/mman.h>
     #include <sys/wait.h>
     #include <unistd.h>
     enum { BYTES = 64 << 20 };
     int main(void) {
       int file = memfd_create("block", 0);
       if (ftruncate(file, BYTES)) return 1;
       memset(mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 1, BYTES);
       usleep(200000);
       for (int reader = 0; reader < 4; reader++) {
         if (fork() != 0) continue;
         for (int round = 0; round < 25; round++) {
           volatile char* view = mmap(0, BYTES, PROT_READ, MAP_SHARED, file, 0);
           for (int i = 0; i < BYTES; i += 4096) view[i];
           usleep(20000 + reader * 7000);
           munmap((void*)view, BYTES);
         }
         _exit(0);
       }
       while (wait(0) > 0) continue;
     }`,
  );
  const system = supervisorRows(record([program]).profile, "system");
  const peakBytes = Math.max(...system.map((row) => row.tree_bytes));
  expect(peakBytes).toBeGreaterThan(60 * MiB);
  expect(peakBytes).toBeLessThan(96 * MiB);
});

test("file pages count whole for a job, although a process outside it maps them too", async () => {
  const program = compileText(
    "mapper.c",
    `#include <fcntl.h>
     #include <stdio.h>
     #include <sys/mman.h>
     #include <sys/wait.h>
     #include <unistd.h>
     enum { BYTES = 64 << 20 };
     int main(int count, char** words) {
       volatile char* view = mmap(0, BYTES, PROT_READ, MAP_PRIVATE, open(words[1], O_RDONLY), 0);
       for (int i = 0; i < BYTES; i += 4096) view[i];
       if (count > 2) return puts("mapped"), fflush(stdout), getchar(), 0;
       if (fork() == 0) return usleep(1000000);
       wait(0);
     }`,
  );
  const file = join(scratch(), "library");
  writeFileSync(file, Buffer.alloc(64 * MiB, 1));
  const outsider = spawn(program, [file, "wait"]);
  await once(outsider.stdout, "data");
  const system = supervisorRows(record([program, file]).profile, "system");
  outsider.stdin.end();
  const together = system.filter((row) => row.process_count === 2).map((row) => roughMiB(row.tree_bytes));
  expect(new Set(together)).toEqual(new Set([64]));
});
