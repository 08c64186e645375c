// The collector reads CUPTI's records through the types of CUDA 12.0. TIDEMARK_CUPTI chooses the release to check.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findCupti } from "../../../src/launch/cuda/toolkit.ts";
import { execute, ROOT } from "../../support/index.ts";

const WORK = "start end deviceId contextId streamId correlationId graphNodeId graphId";
const COPY = `${WORK} bytes copyKind srcKind dstKind flags`;
const POOL = "memoryPoolType address releaseThreshold utilizedSize";
const FIELDS = {
  Kernel9: `${WORK} name registersPerThread staticSharedMemory dynamicSharedMemory localMemoryPerThread gridX blockZ`,
  Memcpy5: COPY,
  MemcpyPtoP4: `${COPY} srcDeviceId dstDeviceId`,
  Memset4: `${WORK} bytes value memoryKind flags`,
  UnifiedMemoryCounter2: "counterKind value start end address srcId dstId flags",
  Memory3: `memoryOperationType memoryKind correlationId address bytes timestamp deviceId name
    ${`${POOL} pool.size`.replace(/\S+/g, "memoryPoolConfig.$&")}`,
  MemoryPool2: `${POOL} memoryPoolOperationType correlationId deviceId size timestamp`,
};

const cupti = findCupti();

test.runIf(cupti)("each field that is read lies where CUPTI's newest record has it", () => {
  const folders = cupti!.includeFolders;
  const headers = readdirSync(folders[0]!)
    .filter((name) => name.startsWith("cupti_activity"))
    .map((name) => readFileSync(join(folders[0]!, name), "utf8"))
    .join("");
  const checks = Object.entries(FIELDS).flatMap(([record, fields]) => {
    const family = `CUpti_Activity${record.replace(/\d+$/, "")}`;
    const versions = [...headers.matchAll(new RegExp(`} *${family}(\\d+);`, "g"))].map(([, number]) => Number(number));
    return fields
      .split(/\s+/)
      .map((field) => `SAME(CUpti_Activity${record}, ${family}${Math.max(...versions)}, ${field});`);
  });
  const input = `#include <cuda.h>
    #include <cupti_activity.h>
    #include <stddef.h>
    #define SAME(A, B, field) static_assert(offsetof(A, field) == offsetof(B, field) && sizeof A{}.field == sizeof B{}.field)
    ${checks.join("\n")}`;
  const includes = [join(ROOT, "collectors/cuda/shim"), ...folders].map((folder) => `-I${folder}`);
  const compiled = execute(["g++", "-std=c++17", "-w", "-fsyntax-only", ...includes, "-xc++", "-"], { input });
  expect(compiled).toMatchObject({ status: 0, stderr: "" });
});
