// Unified memory, variables, pools and streams.
#include "cuda/activity/activity.h"
#include "cuda/calls/blocks.h"
#include "cuda/calls/streams.h"

namespace tidemark::cuda {
namespace {

// What the fields of one kind of unified-memory record mean. `value` may also be an instruction's address.
struct Counter {
  enum Value { kBytes, kCount, kNothing };
  enum Device { kSource, kTarget, kNone };
  const char* name;
  Value value;
  Device device;
  bool hasEnd;
};

// In CUPTI's order, from 1.
constexpr Counter kCounters[] = {
    {"h2d", Counter::kBytes, Counter::kTarget, true},         {"d2h", Counter::kBytes, Counter::kSource, true},
    {"cpu-fault", Counter::kNothing, Counter::kNone, false},  {"gpu-fault", Counter::kCount, Counter::kSource, true},
    {"thrashing", Counter::kBytes, Counter::kNone, false},    {"throttling", Counter::kNothing, Counter::kSource, true},
    {"remote-map", Counter::kBytes, Counter::kSource, false}, {"d2d", Counter::kBytes, Counter::kTarget, true},
};

Map<uint64_t, Ref> variables;

void writeVariable(EventLog& eventLog, const CUpti_ActivityMemory3& memory) {
  if (const Ref earlier = variables.get(memory.address)) {
    eventLog.at<CudaVariableRecord>(earlier).endNs = memory.timestamp;
    variables.erase(memory.address);
  }
  if (memory.memoryOperationType != CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION || memory.name == nullptr) return;
  CudaVariableRecord record{{}, static_cast<int>(memory.deviceId), eventLog.text(memory.name)};
  record.managed = memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
  record.address = memory.address;
  record.bytes = memory.bytes;
  record.startNs = memory.timestamp;
  variables.set(memory.address, eventLog.keep(record));
}

template <class Activity, class Pool>
void writePoolLevel(EventLog& eventLog, const Activity& activity, const Pool& pool, uint64_t bytes,
                    CudaPoolChange change) {
  if (!eventLog.gate.admits(activity.timestamp)) return;
  CudaPoolLevelRecord event{{}, static_cast<int>(activity.deviceId), pool.address, activity.timestamp};
  event.call = activity.correlationId != 0 ? eventLog.callId(activity.correlationId) : 0;
  event.reservedBytes = bytes;
  event.usedBytes = pool.utilizedSize;
  event.releaseThreshold = pool.releaseThreshold;
  event.change = change;
  eventLog.gpuEvents.add(event, event.timeNs);
}

}  // namespace

void addManagedEvent(EventLog& eventLog, const CUpti_Activity& activity) {
  const auto& counted = as<CUpti_ActivityUnifiedMemoryCounter2>(activity);
  const unsigned index = counted.counterKind - 1U;
  if (index >= sizeof kCounters / sizeof *kCounters || !eventLog.gate.admits(counted.start)) return;
  const Counter& counter = kCounters[index];
  const uint32_t devices[] = {counted.srcId, counted.dstId, UINT32_MAX};

  CudaManagedEventRecord event{{}, eventLog.text(counter.name), counted.start};
  event.endNs = counter.hasEnd ? greater(counted.start, counted.end) : counted.start;
  event.address = counted.address;
  event.bytes = counter.value == Counter::kBytes ? counted.value : 0;
  event.count = counter.value == Counter::kCount ? counted.value : 1;
  event.flags = counted.flags;
  event.device = static_cast<int>(devices[counter.device]);
  event.sourceDevice = static_cast<int>(counted.srcId);
  event.allocation = managedBlockAt(eventLog, counted.address, counted.start);
  eventLog.gpuEvents.add(event, event.startNs);

  CudaTotalRecord total = totalOf(CudaTotalKind::Managed, event.kind, 0, event.endNs - event.startNs);
  total.device = event.device;
  total.allocation = event.allocation;
  total.count = event.count;
  total.bytes = event.bytes;
  eventLog.count(total);
}

// Allocations themselves are taken from the calls, which a kill cannot lose.
void addMemoryChange(EventLog& eventLog, const CUpti_Activity& activity) {
  const auto& memory = as<CUpti_ActivityMemory3>(activity);
  const auto& pool = memory.memoryPoolConfig;
  if (memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC ||
      memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC) {
    writeVariable(eventLog, memory);
  } else if (pool.memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL) {
    const bool allocates = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
    struct {
      uint64_t address, utilizedSize, releaseThreshold;
    } level{pool.address, pool.utilizedSize, pool.releaseThreshold};
    if (!allocates) level.utilizedSize -= lesser(level.utilizedSize, memory.bytes);  // CUPTI looks before a free.
    writePoolLevel(eventLog, memory, level, pool.pool.size,
                   allocates ? CudaPoolChange::Allocate : CudaPoolChange::Free);
  }
}

void addPoolChange(EventLog& eventLog, const CUpti_Activity& activity) {
  const auto& pool = as<CUpti_ActivityMemoryPool2>(activity);
  const unsigned change = pool.memoryPoolOperationType - 1U;  // Created, destroyed, trimmed.
  if (pool.memoryPoolType != CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL || change > 2) return;
  writePoolLevel(eventLog, pool, pool, pool.size, static_cast<CudaPoolChange>(change));
}

void addStream(EventLog& eventLog, const CUpti_Activity& activity) {
  const auto& stream = as<CUpti_ActivityStream>(activity);
  CudaStreamRecord* record = streamRecord(eventLog, stream.streamId);
  if (record == nullptr) return;
  record->context = stream.contextId;
  record->priority = static_cast<int>(stream.priority);
  if (stream.flag <= CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL) record->kind = static_cast<CudaStreamKind>(stream.flag);
}

}  // namespace tidemark::cuda
