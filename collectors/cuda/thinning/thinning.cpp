#include "cuda/thinning/thinning.h"

#include "cuda/thinning/schedule.h"

namespace tidemark::cuda {
namespace {

// Later copies in gaps are only summed, or they would push the recorded stretches out of the window.
constexpr uint64_t kMostCopiesInGaps = 100'000;

bool thins;
uint32_t streamGeneration = 1;

// It guards all below. Unlike the event log's, which may be taken inside it, it is held while CUPTI switches.
SpinLock lock;
Schedule schedule;
CudaGapRecord* gap;  // The open one.
uint32_t lastInGap;  // The correlation id and the start of the latest call that was given to it.
uint64_t lastInGapNs;
uint64_t copiesInGaps;
Vector<uint32_t> launching;  // The correlation ids of the launches in progress.
Map<KernelKey, Ref> timedKernels;
Map<api::Stack, bool> copyingStacks;

// Signals need not be blocked, which would take four system calls a launch: an Entry keeps a handler's calls out.
struct LockedSchedule : Scoped {
  LockedSchedule() { lock.lock(); }
  ~LockedSchedule() { lock.unlock(); }
};

void openGap(const Entry& entry) {
  const ApiCall& call = entry.thread().call;
  CudaGapRecord* opened = nullptr;
  {
    const LockedLog eventLog = entry.write();
    const Ref ref = eventLog->keep(CudaGapRecord{{}, call.startNs, 0, eventLog->callId(call.correlation), 0});
    if (ref == 0) return schedule.recordStretch();
    opened = &eventLog->at<CudaGapRecord>(ref);
  }
  lastInGap = call.correlation;
  if (cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS) return store(gap, opened);
  opened->endNs = opened->startNs;
  store(thins, false);
}

void extendGap(uint32_t correlation, uint64_t timeNs) {
  if (static_cast<int32_t>(correlation - lastInGap) > 0) lastInGap = correlation;
  lastInGapNs = greater(lastInGapNs, timeNs);
}

// Other threads' launches in progress are counted from their calls, and may now get a record too.
void endGap(const Entry& entry) {
  const LockedLog eventLog = entry.write();
  for (const uint32_t correlation : launching) eventLog->causes.set(correlation, {0, 0, Detail::Counted});
  gap->lastCall = eventLog->callId(lastInGap);
  gap->endNs = lastInGapNs + 1;
  store(gap, nullptr);
}

// Has the calling thread's call recorded.
void resume(const Entry& entry) {
  if (gap == nullptr) return;
  const ApiCall& call = entry.thread().call;
  extendGap(call.correlation - 1, call.startNs - 1);
  endGap(entry);
  succeeded(cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "cuda-no-activity",
            "later kernels are missing");
}

template <class Shape>
Launch launchOf(CUfunction function, const Shape& shape, const CUpti_CallbackData& data) {
  const uint8_t bits = threadBits(uint64_t{shape.gridDimX} * shape.gridDimY * shape.gridDimZ,
                                  uint64_t{shape.blockDimX} * shape.blockDimY * shape.blockDimZ);
  return {0, {function, data.contextUid, bits}, 0, false, shape.hStream};
}

// Its function is null unless it launches one kernel.
Launch launchOf(Effect effect, const CUpti_CallbackData& data) {
  if (data.functionParams == nullptr || data.symbolName == nullptr || effect == Effect::OtherLaunch) return {};
  if (effect == Effect::Launch) {
    const auto& parameters = *static_cast<const cuLaunchKernel_params*>(data.functionParams);
    return launchOf(parameters.f, parameters, data);
  }
  const auto& parameters = *static_cast<const cuLaunchKernelEx_params*>(data.functionParams);
  return parameters.config != nullptr ? launchOf(parameters.f, *parameters.config, data) : Launch{};
}

void beforeLaunch(const Entry& entry, const Function& function, const CUpti_CallbackData& data) {
  Thread& thread = entry.thread();
  ApiCall& call = thread.call;
  Launch& launch = thread.launch = launchOf(function.effect, data);
  launch.depth = thread.depth;
  launch.stream = spelledOut(launch.stream, function.perThreadStream);
  if (launch.key.function == nullptr) {
    schedule.recordStretch();  // Only records tell what a graph runs, and without its kernels' CUPTI drops its copies'.
  } else if (const Ref* known = timedKernels.find(launch.key)) {
    launch.symbol = *known;
  } else {
    launch.symbol = entry.write()->text(data.symbolName);
    launch.isNew = true;
    schedule.recordBriefly();
  }
  if (!schedule.skipsLaunch(call.startNs)) {
    resume(entry);
  } else if (gap == nullptr && launching.empty()) {  // Another thread's launch could lose its record.
    openGap(entry);
  }
  launching.push(call.correlation);
  call.detail = gap != nullptr ? Detail::Counted : Detail::Listed;
}

void beforeCopy(const Entry& entry) {
  ApiCall& call = entry.thread().call;
  if (!copyingStacks.get(call.stack)) {
    copyingStacks.set(call.stack, true);
    schedule.recordStretch();
  }
  schedule.countCopy();
  if (schedule.isRecording()) resume(entry);
  call.isCopyInGap = gap != nullptr;
  if (call.isCopyInGap && ++copiesInGaps > kMostCopiesInGaps) call.detail = Detail::Summed;
}

void countSkipped(const Entry& entry, const CUpti_CallbackData& data) {
  Thread& thread = entry.thread();
  const Launch& launch = thread.launch;
  LaunchTarget& target = thread.launchTarget;
  const uint32_t generation = load(streamGeneration);
  if (target.stream != launch.stream || target.context != data.contextUid || target.generation != generation) {
    target = {launch.stream, data.contextUid, generation, streamId(data.context, launch.stream),
              deviceOf(data.context)};
  }
  const LockedLog eventLog = entry.write();
  CudaTotalRecord total = totalOf(CudaTotalKind::SkippedKernel, launch.symbol, thread.cause(*eventLog).origin, 0);
  total.sizeBits = launch.key.threadBits;
  total.device = target.device;
  total.stream = target.streamId;
  eventLog->count(total);
}

}  // namespace

void startThinning() { store(thins, settings.thins); }

void stopThinning(const Entry& entry) {
  const LockedSchedule locked;
  store(thins, false);
  if (gap == nullptr) return;
  lastInGapNs = kernel::monotonicNs();
  endGap(entry);
}

void forgetThinningAfterFork() {
  thins = false;
  lock = {};
  gap = nullptr;
}

void thinBeforeCall(const Entry& entry, const Function& function, const CUpti_CallbackData& data) {
  if (!load(thins)) return;
  Thread& thread = entry.thread();
  ApiCall& call = thread.call;
  const Effect effect = function.effect;
  if (effect == Effect::None) {
    if (thread.depth == 1 && load(gap) != nullptr) call.detail = Detail::Summed;
    return;
  }
  const bool moves = effect == Effect::Copy || effect == Effect::Memset;
  if (moves ? thread.depth > 1 : thread.launch.depth != 0) return;

  const LockedSchedule locked;
  if (!thins) return;
  if (effect == Effect::Copy) {
    beforeCopy(entry);
  } else if (effect == Effect::Memset) {
    if (gap != nullptr) call.detail = Detail::Summed;
  } else if (effect == Effect::Unload) {
    timedKernels.release();  // Their handles may be given to others.
  } else {
    beforeLaunch(entry, function, data);
  }
  if (gap != nullptr) extendGap(call.correlation, call.startNs);
}

void thinAfterCall(const Entry& entry, const CUpti_CallbackData& data, bool succeeded) {
  Thread& thread = entry.thread();
  Launch& launch = thread.launch;
  if (launch.depth != thread.depth) return;
  launch.depth = 0;
  const bool ran = succeeded && !thread.call.madeNodes;
  if (ran && thread.call.detail == Detail::Counted) countSkipped(entry, data);

  const LockedSchedule locked;
  if (ran && launch.isNew) timedKernels.set(launch.key, launch.symbol);
  for (size_t index = launching.size(); index-- > 0;) {
    if (launching[index] == thread.call.correlation) return launching.erase(index);
  }
}

void forgetLaunchTargets() { atomicAdd(streamGeneration, 1); }

}  // namespace tidemark::cuda
