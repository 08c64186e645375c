/** The tables of an Nsight Systems export, as queries. Their columns, in their order, are those of the real ones. */
import { inScope, ofProcesses } from "../../analysis/gpu/scope.ts";
import type { Selection } from "../../analysis/selection.ts";
import { sqlText } from "../../profile/sql.ts";
import * as nsys from "../nsys-enums.ts";

/** What Nsight Systems writes for no stream or event. */
const NO_HANDLE = 0xffffffff;

/** The number of a word: the first, from `first` on, that stands for it. */
function numberOf(members: nsys.Member[], word: string, first = 0): string {
  const cases = members.flatMap(([each], id) => (each && id >= first ? [`WHEN '${each}' THEN ${id}`] : []));
  return `CASE ${word} ${cases.join(" ")} ELSE ${members.findIndex(([each]) => each === null)} END`;
}

const nulls = (names: string): string =>
  names
    .split(/\s+/)
    .map((name) => `NULL::BIGINT AS ${name}`)
    .join(", ");
const textId = (text: string): string => `(SELECT id FROM nsys_strings WHERE value = ${text})`;

const TIMES = `t.start_ns AS start, t.end_ns AS "end"`;
const WORK = `${TIMES}, device AS deviceId, coalesce(context, 0) AS contextId, ${nulls("greenContextId")},
  coalesce(stream, ${NO_HANDLE}) AS streamId, call_id AS correlationId, globalPid`;
const GLOBAL_TID = "globalPid + coalesce(tid, 0) AS globalTid";

/** Needs the tables nsys_processes, nsys_kernels, nsys_chains, nsys_domains and nsys_strings. */
export function nsysTables(selection: Selection): Record<string, string> {
  const rowsOf = (table: string): string => `${inScope(selection, table)} t JOIN nsys_processes USING (process_id)`;
  const onThreads = (table: string): string => `${table} t JOIN nsys_processes USING (process_id)
    LEFT JOIN (SELECT process_id, thread, tid % ${2 ** nsys.ID_BITS} AS tid FROM threads) USING (process_id, thread)`;
  const gpus = `(SELECT *, dense_rank() OVER (ORDER BY host, coalesce(nullif(uuid, ''), device::VARCHAR)) - 1 AS gpuId
    FROM ${rowsOf("devices")} LEFT JOIN gpu_properties USING (process_id, device))`;
  const rangesAndDomains = `(FROM ${ofProcesses("nvtx_ranges")}
    UNION ALL BY NAME SELECT * EXCLUDE (domainId), domain AS name FROM nsys_domains)`;
  const startedAt = sqlText(selection.profile.manifest.startedAt.slice(0, 19));
  const memoryKind = (word: string): string => numberOf(nsys.MEMORY_KINDS, word);
  return {
    StringIds: "SELECT id, value FROM nsys_strings ORDER BY id",
    TARGET_INFO_SESSION_START_TIME: `SELECT ${Date.parse(selection.profile.manifest.startedAt)}::BIGINT * 1000000 AS utcEpochNs,
      ${startedAt} AS utcTime, ${startedAt} AS localTime`,
    TARGET_INFO_SYSTEM_ENV: `SELECT DISTINCT vmId << ${2 * nsys.ID_BITS} AS globalVid, '' AS devStateName,
      'Hostname' AS name, 0 AS nameEnum, host AS value FROM nsys_processes`,
    TARGET_INFO_GPU: `SELECT DISTINCT ON (gpuId) vmId << ${2 * nsys.ID_BITS} AS vmId, gpuId AS id, name,
      pci_address AS busLocation, l2_bytes AS l2CacheSize, total_bytes AS totalMemory,
      memory_bytes_per_second::BIGINT AS memoryBandwidth, multiprocessors AS smCount, uuid, device AS cuDevice,
      copy_engines AS asyncEngines, try_cast(split_part(compute_capability, '.', 1) AS INTEGER) AS computeMajor,
      try_cast(split_part(compute_capability, '.', 2) AS INTEGER) AS computeMinor FROM ${gpus} ORDER BY gpuId`,
    TARGET_INFO_CUDA_DEVICE: `SELECT gpuId, device AS cudaId, pid, uuid, multiprocessors AS numMultiprocessors
      FROM ${gpus}`,
    TARGET_INFO_CUDA_STREAM: `SELECT stream AS streamId, 0 AS hwId, vmId, pid AS processId, coalesce(context,
      0) AS contextId,
      coalesce(priority, 0) AS priority, ${numberOf(nsys.STREAM_TYPES, "kind")} AS flag FROM ${rowsOf("gpu_streams")}`,
    PROCESSES: "SELECT globalPid, pid, command AS name FROM nsys_processes",
    ThreadNames: `SELECT ${textId("t.name")} AS nameId, ${nulls("priority")}, globalPid + tid AS globalTid
      FROM threads t JOIN nsys_processes USING (process_id)`,
    CUDA_CALLCHAINS: `SELECT id, ${textId("function")} AS symbol, ${textId("coalesce(module, '')")} AS module,
      0 AS unresolved, ${nulls("originalIP")}, depth AS stackDepth FROM nsys_chains JOIN locations USING (location)
      ORDER BY id, depth`,

    CUPTI_ACTIVITY_KIND_RUNTIME: `SELECT ${TIMES}, if(api = 'driver', 1, 0) AS eventClass, ${GLOBAL_TID},
      call_id AS correlationId, ${textId("t.name")} AS nameId, result AS returnValue, id AS callchainId
      FROM ${onThreads("gpu_calls")} LEFT JOIN (FROM nsys_chains WHERE depth = 0) USING (stack_id) ORDER BY start`,
    CUPTI_ACTIVITY_KIND_KERNEL: `SELECT ${WORK}, ${textId("k.name")} AS demangledName,
      ${textId("short_name")} AS shortName,
      ${textId("symbol")} AS mangledName, ${nulls("launchType cacheConfig")}, coalesce(registers,
        0) AS registersPerThread,
      grid_x AS gridX, grid_y AS gridY, grid_z AS gridZ, block_x AS blockX, block_y AS blockY, block_z AS blockZ,
      coalesce(static_shared_bytes, 0) AS staticSharedMemory, coalesce(dynamic_shared_bytes, 0) AS dynamicSharedMemory,
      coalesce(local_bytes, 0) AS localMemoryPerThread, ${nulls("localMemoryTotal gridId sharedMemoryExecuted")},
      node_id AS graphNodeId, ${nulls("sharedMemoryLimitConfig")}
      FROM ${rowsOf("gpu_kernels")} JOIN nsys_kernels k USING (kernel_id) ORDER BY start`,
    CUPTI_ACTIVITY_KIND_MEMCPY: `SELECT ${WORK}, bytes,
      CASE WHEN address NOTNULL THEN ${numberOf(nsys.COPY_KINDS, "kind", nsys.FIRST_MIGRATION)}
        ELSE ${copyKind()} END AS copyKind,
      ${nulls("deprecatedSrcId")}, ${memoryKind("source_kind")} AS srcKind, ${memoryKind("target_kind")} AS dstKind,
      source_device AS srcDeviceId, ${nulls("srcContextId")}, target_device AS dstDeviceId, ${nulls("dstContextId")},
      if(address NOTNULL, ${numberOf(nsys.MIGRATION_CAUSES, "cause")}, NULL) AS migrationCause, node_id AS graphNodeId,
      address AS virtualAddress, 1 AS copyCount
      FROM (FROM ${inScope(selection, "gpu_copies")} UNION ALL BY NAME
        SELECT * REPLACE (coalesce(device, 0) AS device), 0 AS stream FROM ${inScope(selection, "gpu_managed_events")}
        WHERE kind IN ('h2d', 'd2h', 'd2d')) t JOIN nsys_processes USING (process_id) ORDER BY start`,
    CUPTI_ACTIVITY_KIND_MEMSET: `SELECT ${WORK}, value, bytes, node_id AS graphNodeId,
      ${memoryKind("target_kind")} AS memKind
      FROM ${rowsOf("gpu_memsets")} ORDER BY start`,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: `SELECT ${WORK}, ${numberOf(nsys.SYNC_TYPES, "kind")} AS syncType,
      coalesce(event, ${NO_HANDLE}) AS eventId FROM (SELECT *, NULL AS context FROM ${rowsOf("gpu_syncs")}) t
      WHERE kind <> 'event-record' ORDER BY start`,
    CUDA_UM_CPU_PAGE_FAULT_EVENTS: `SELECT start_ns AS start, globalPid, address FROM ${rowsOf("gpu_managed_events")}
      WHERE kind = 'cpu-fault' ORDER BY start`,
    CUDA_UM_GPU_PAGE_FAULT_EVENTS: `SELECT ${TIMES}, globalPid, device AS deviceId, address,
      count AS numberOfPageFaults,
      ${numberOf(nsys.ACCESS_TYPES, "cause")} AS faultAccessType FROM ${rowsOf("gpu_managed_events")}
      WHERE kind = 'gpu-fault' ORDER BY start`,

    NVTX_EVENTS: `SELECT t.start_ns AS start, if(kind = 'mark', NULL, t.end_ns) AS "end",
      CASE kind ${Object.entries(nsys.NVTX_TYPES)
        .map(([kind, type]) => `WHEN '${kind}' THEN ${type}`)
        .join(" ")}
        ELSE ${nsys.NVTX_DOMAIN_CREATE} END AS eventType,
      ${nulls("rangeId category color")}, name AS text, ${GLOBAL_TID}, ${nulls("endGlobalTid textId")},
      coalesce(domainId, 0) AS domainId,
      ${nulls("uint64Value int64Value doubleValue uint32Value int32Value floatValue jsonTextId")},
      NULL::VARCHAR AS jsonText, NULL::VARCHAR AS binaryData
      FROM ${onThreads(rangesAndDomains)}
      LEFT JOIN (SELECT process_id, domain, domainId FROM nsys_domains) USING (process_id, domain)
      ORDER BY start, kind NULLS FIRST, t.end_ns DESC NULLS FIRST`,
    CUDA_GPU_MEMORY_USAGE_EVENTS: `SELECT time_ns AS start, globalPid, coalesce(device, 0) AS deviceId,
      0 AS contextId, address,
      0 AS pc, bytes, ${memoryKind("memory")} AS memKind, operation AS memoryOperationType, name,
      if(operation = 0, call_id, free_call_id) AS correlationId, stream AS streamId,
      ${nulls(`localMemoryPoolAddress localMemoryPoolReleaseThreshold localMemoryPoolSize localMemoryPoolUtilizedSize
        importedMemoryPoolAddress importedMemoryPoolProcessId`)}
      FROM (SELECT *, unnest([start_ns, end_ns]) AS time_ns, unnest([0, 1]) AS operation FROM ${blocks(selection)})
      JOIN nsys_processes USING (process_id) WHERE time_ns NOTNULL ORDER BY start, allocation_id, operation`,
  };
}

/** The first number of a direction is not always the plain copy's, so this goes by the name of the kind. */
function copyKind(): string {
  const side = (kind: string, at: number): string => `if(${kind} = 'array', 'A', upper(direction[${at}]))`;
  const cases = nsys.COPY_KINDS.map(([, name], id) => `WHEN '${name.replace("CUDA_MEMCPY_KIND_", "")}' THEN ${id}`);
  const name = `if(direction = 'p2p', 'PTOP', ${side("source_kind", 1)} || 'TO' || ${side("target_kind", 3)})`;
  return `CASE ${name} ${cases.join(" ")} ELSE 0 END`;
}

/** Readers pair events by address. A block that has none, or shares one with a live block, gets its number for one. */
function blocks(selection: Selection): string {
  return `(
    SELECT * REPLACE (if(address IS NULL OR coalesce(max(coalesce(end_ns,
      ${Number.MAX_SAFE_INTEGER})) OVER earlier > start_ns, false),
      allocation_id, address) AS address), if(kind = 'array', kind, space) AS memory
    FROM ${inScope(selection, "gpu_allocations")}
    WINDOW earlier AS (PARTITION BY process_id, space, device, address ORDER BY start_ns, allocation_id
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    UNION ALL BY NAME SELECT *, if(kind = 'managed', kind, 'device') || '-variable' AS memory
    FROM ${inScope(selection, "gpu_variables")})`;
}
