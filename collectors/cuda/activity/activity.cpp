#include "cuda/activity/activity.h"

#include "cuda/activity/buffers.h"
#include "cuda/activity/flusher.h"
#include "cuda/hooks/client.h"
#include "cuda/thinning/thinning.h"

namespace tidemark::cuda {
namespace {

struct Kind {
  CUpti_ActivityKind id;
  void (*add)(EventLog&, const CUpti_Activity&);
  bool timelineOnly;
};

constexpr Kind kKinds[] = {
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, addKernel, true},
    {CUPTI_ACTIVITY_KIND_MEMCPY, addCopy, true},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, addPeerCopy, true},
    {CUPTI_ACTIVITY_KIND_MEMSET, addMemset, true},
    {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, addManagedEvent, true},
    {CUPTI_ACTIVITY_KIND_STREAM, addStream, true},
    {CUPTI_ACTIVITY_KIND_MEMORY2, addMemoryChange, false},
    {CUPTI_ACTIVITY_KIND_MEMORY_POOL, addPoolChange, false},
};

bool collecting;
bool managedAsked;
bool lacksPeerCopies;
uint64_t possiblePeers;  // A bit for each GPU that has a context.

bool wanted(const Kind& kind) { return settings.timeline || !kind.timelineOnly; }

void CUPTIAPI supplyBuffer(uint8_t** buffer, size_t* bytes, size_t* mostRecords) {
  const KeepErrno keep;
  const api::Unrecorded unrecorded;
  const size_t wanted = bufferSizes.next();
  *buffer = static_cast<uint8_t*>(malloc(wanted));
  *bytes = *buffer != nullptr ? wanted : 0;
  *mostRecords = 0;
  bufferSizes.countSupply(*bytes);
}

void CUPTIAPI readBuffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t bytes, size_t validBytes) {
  if (!BufferSizes::isOurs(bytes)) return;
  bufferSizes.countDelivery(bytes, validBytes);
  const KeepErrno keep;
  const api::Unrecorded unrecorded;
  if (EventLog* eventLog = EventLog::current()) {
    CUpti_Activity* activity = nullptr;
    while (validBytes > 0 && cupti.ActivityGetNextRecord(buffer, validBytes, &activity) == CUPTI_SUCCESS) {
      for (const Kind& kind : kKinds) {
        if (kind.id == activity->kind) kind.add(*LockedLog(*eventLog), *activity);
      }
    }
    size_t dropped = 0;
    cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    if (dropped > 0) LockedLog(*eventLog)->recording().lost += dropped;
  }
  free(buffer);
}

void warnOfPeerCopies() {
  if (!load(lacksPeerCopies) || __builtin_popcountll(load(possiblePeers)) < 2) return;
  api::notice("cuda-no-peer-copies",
              "copies between GPUs are missing after the first CUDA graph that copies, since CUPTI could crash the "
              "program if it recorded both");
}

void noteYield(const Entry& entry) { entry.write()->recording().yieldedNs = kernel::monotonicNs(); }

}  // namespace

void startActivities(const Entry& entry) {
  if (executableTakesActivities()) return noteYield(entry);

  const auto check = [](CUptiResult result) {
    return succeeded(result, "cuda-no-activity", "GPU activity is missing");
  };
  if (!check(cupti.ActivityRegisterTimestampCallback(kernel::monotonicNs))) return;
  if (!check(cupti.ActivityRegisterCallbacks(supplyBuffer, readBuffer))) return;
  bool hasAll = true;
  for (const Kind& kind : kKinds) {
    if (!wanted(kind) || kind.id == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) continue;
    hasAll &= check(cupti.ActivityEnable(kind.id));
  }
  if (hasAll) startThinning();
  store(collecting, true);
  startFlusher();
}

void startManagedActivities() {
  if (!settings.timeline || !load(collecting) || exchange(managedAsked, true)) return;
  constexpr int kCounters = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD;
  CUpti_ActivityUnifiedMemoryCounterConfig counters[kCounters];
  for (int i = 0; i < kCounters; i++) {
    counters[i] = {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,
                   static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(i + 1), 0, 1};
  }
  CUptiResult result = cupti.ActivityConfigureUnifiedMemoryCounter(counters, kCounters);
  if (result == CUPTI_SUCCESS) result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  // The reader warns only if the program has managed memory.
  if (EventLog* eventLog = EventLog::current()) eventLog->recording().managedError = result;
}

// With both kinds of copy enabled, a flush of CUPTI 13.0's makes a later launch of such a graph fail on the GPU, and
// the context with it. XLA makes one of nearly every loop.
void stopPeerCopyRecords() {
  if (!settings.timeline || !load(collecting) || exchange(lacksPeerCopies, true)) return;
  cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY2);
  warnOfPeerCopies();
}

void notePossiblePeer(int device) {
  if (device >= 0) __atomic_fetch_or(&possiblePeers, uint64_t{1} << device % 64, __ATOMIC_ACQ_REL);
  warnOfPeerCopies();
}

void yieldActivities(const Entry& entry) {
  if (!exchange(collecting, false)) return;
  stopThinning(entry);
  noteYield(entry);
  for (const Kind& kind : kKinds) {
    if (wanted(kind)) cupti.ActivityDisable(kind.id);
  }
  finishFlusher();
}

}  // namespace tidemark::cuda
