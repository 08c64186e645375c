// A sample can take 60 us. But to take memory the driver must go to the kernel, which makes a call slow, so a frequent
// call is sampled only when it was.
#include "cuda/usage/watch.h"

#include "cuda/usage/card.h"
#include "cuda/usage/refusals.h"

namespace tidemark::cuda {
namespace {

constexpr uint64_t kSlowCallNs = 15'000;
constexpr uint64_t kSlowLaunchNs = 80'000;
constexpr int8_t kNone = -1;

// The offsets are into the parameters of the call.
struct Watched {
  const char* patterns;
  CudaUsageCause cause;
  int8_t deviceOffset;  // Without one, the device is that of the current context.
  int8_t codeOffset;    // Of the handle of a kernel or graph. A call that has one is rare only the first time.
};

constexpr Watched kWatched[] = {
    {"cuDevicePrimaryCtxRetain", CudaUsageCause::Context, 8, kNone},
    {"cuDevicePrimaryCtxRe*", CudaUsageCause::Context, 0, kNone},
    {"cuCtxCreate_v2", CudaUsageCause::Context, 12, kNone},
    {"cuCtxCreate_v3", CudaUsageCause::Context, 24, kNone},
    {"cuCtxCreate_v4", CudaUsageCause::Context, 20, kNone},
    {"cuCtxDestroy*\ncuCtxSetLimit\ncuCtxEnablePeerAccess", CudaUsageCause::Context, kNone, kNone},
    {"cuMemAllocAsync*\ncuMemAllocFromPoolAsync*", CudaUsageCause::Pool, kNone, kNone},
    {"cuMemAlloc_v2\ncuMemAllocPitch_v2\ncuMemFree_"
     "v2\ncuMemCreate\ncuMemRelease\ncuMemMap\ncuMemUnmap\ncuMemSetAccess\n"
     "cu*ArrayCreate*\ncuArray3DCreate*\ncu*ArrayDestroy",
     CudaUsageCause::Allocation, kNone, kNone},
    {"cuModuleLoad*\ncuModuleUnload\ncuModuleGetFunction\ncuModuleGetGlobal*\ncuLibraryLoad*\ncuLibraryUnload\n"
     "cuLibraryGetKernel\ncuLibraryGetGlobal\ncuLibraryGetManaged\ncuLibraryGetModule\ncuFuncLoad",
     CudaUsageCause::Module, kNone, kNone},
    {"cuKernelGetFunction", CudaUsageCause::Module, kNone, 8},
    {"cuLaunchKernelEx*", CudaUsageCause::Module, kNone, 8},
    {"cuLaunchKernel*\ncuLaunchCooperativeKernel\ncuLaunchCooperativeKernel_ptsz", CudaUsageCause::Module, kNone, 0},
    {"cuStreamCreate*\ncuStreamDestroy*", CudaUsageCause::Stream, kNone, kNone},
    {"cuGraphInstantiate*\ncuGraphUpload*\ncuGraphExecDestroy", CudaUsageCause::Graph, kNone, kNone},
    {"cuDeviceGraphMemTrim", CudaUsageCause::Graph, 0, kNone},
    {"cuGraphLaunch*", CudaUsageCause::Graph, kNone, 0},
};

struct WatchedFunction {
  const Watched* watched;
  Ref name;
};

constexpr CUpti_CallbackId kIds = 1536;
WatchedFunction functions[kIds];

constexpr size_t kHandleSlots = 1 << 14;
uint64_t seenHandles[kHandleSlots];

template <class T>
T parameterAt(const CUpti_CallbackData& data, int offset) {
  T value{};
  if (data.functionParams != nullptr)
    memcpy(&value, static_cast<const char*>(data.functionParams) + offset, sizeof value);
  return value;
}

// Once the table is crowded, a new handle passes for an old one.
bool isFirstUse(uint64_t handle, uint32_t context) {
  const uint64_t key = hashPair(handle, context) | 1;
  for (size_t step = 0; step < 8; step++) {
    uint64_t& slot = seenHandles[((key >> 32) + step) % kHandleSlots];
    if (load(slot) == key) return false;
    if (load(slot) == 0 && compareAndSwap(slot, uint64_t{0}, key)) return true;
  }
  return false;
}

int currentDevice(WatchedCall& call, const CUpti_CallbackData& data) {
  if (data.context != call.context || data.contextUid != call.contextId) {
    call.context = data.context;
    call.contextId = data.contextUid;
    call.contextDevice = deviceOf(data.context);
  }
  return data.context != nullptr ? call.contextDevice : -1;
}

bool allocates(const Watched& watched) {
  return watched.cause == CudaUsageCause::Allocation || watched.cause == CudaUsageCause::Pool;
}

bool takesKernel(const Watched& watched) {
  return watched.cause == CudaUsageCause::Module && watched.codeOffset != kNone;
}

// The time of a sample inside a runtime call is not that call's own.
void sampleFor(const Entry& entry, UsageCause cause) {
  Thread& thread = entry.thread();
  const WatchedCall& call = thread.watched;
  const uint64_t tookNs = call.card->sample(entry.unlockedLog(), cause, call.isCurrent);
  if (thread.depth > 0) thread.call.samplingNs += tookNs;
}

}  // namespace

// No callback is ever turned off again. If CUPTI sees a call begin and not end, it takes all that thread's later calls
// for parts of that one, and gives them its correlation id.
void watchUsage(const Entry& entry, CUpti_SubscriberHandle subscriber) {
  for (CUpti_CallbackId id = 1; id < kIds; id++) {
    const char* name = nullptr;
    if (cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    for (const Watched& watched : kWatched) {
      if (!matchesAny(watched.patterns, name)) continue;
      functions[id] = {&watched, entry.write()->text(PlainName(name).text)};
      cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
      break;
    }
  }
}

void beforeDriverCall(const Entry& entry, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (data.callbackSite != CUPTI_API_ENTER || id >= kIds || functions[id].watched == nullptr) return;
  const Watched& watched = *functions[id].watched;
  Thread& thread = entry.thread();
  WatchedCall& call = thread.watched;
  if (call.function != 0) return;
  const bool isRare =
      watched.codeOffset == kNone || isFirstUse(parameterAt<uint64_t>(data, watched.codeOffset), data.contextUid);
  // Only a kernel's first launch loads its code or enlarges local memory.
  if (takesKernel(watched) && !isRare) return;
  const int current = currentDevice(call, data);
  const int device = watched.deviceOffset != kNone ? parameterAt<int>(data, watched.deviceOffset) : current;
  call.card = Card::open(entry.unlockedLog(), device);
  if (call.card == nullptr) return;

  call.function = id;
  call.isCurrent = device == current;
  call.correlation = thread.depth > 0 ? thread.call.correlation : data.correlationId;
  call.startNs = kernel::monotonicNs();
  const bool isThorough = isRare && call.card->isWithinBudget(call.startNs);
  call.slowNs = isThorough ? 0 : isRare ? kSlowCallNs : kSlowLaunchNs;
  if (allocates(watched)) atomicAdd(call.card->allocatingCalls, 1);
  // What changes during another thread's call is left to that call.
  if (atomicAdd(call.card->calls, 1) == 1 && (isThorough || (isRare && call.card->isStale(call.startNs)))) {
    sampleFor(entry, {});
    call.startNs = kernel::monotonicNs();
  }
}

void afterDriverCall(const Entry& entry, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  WatchedCall& call = entry.thread().watched;
  if (data.callbackSite != CUPTI_API_EXIT || call.function == 0 || id != call.function) return;
  call.function = 0;
  const auto& [watched, name] = functions[id];
  const bool yields = !allocates(*watched) && load(call.card->allocatingCalls) > 0;
  // What changed while no context could be made is another process's, which must not be taken for this one.
  const bool madeNoContext = watched->cause == CudaUsageCause::Context && ranOutOfMemory(nullptr, data);
  if (!yields && !madeNoContext && kernel::monotonicNs() - call.startNs >= call.slowNs) {
    sampleFor(entry, {watched->cause, name, call.correlation});
  }
  if (allocates(*watched)) atomicAdd(call.card->allocatingCalls, -1);
  atomicAdd(call.card->calls, -1);
}

int deviceOfDriverCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const Watched* watched = id < kIds ? functions[id].watched : nullptr;
  const bool isNamed = watched != nullptr && watched->deviceOffset != kNone;
  return isNamed ? parameterAt<int>(data, watched->deviceOffset) : deviceOf(data.context);
}

void sampleIdleCards() {
  EventLog* eventLog = EventLog::current();
  for (int device = 0; eventLog != nullptr && device < Card::kMost; device++) {
    Card* card = Card::ifOpen(device);
    if (card != nullptr && load(card->calls) == 0) card->sample(*eventLog, {}, false);
  }
}

}  // namespace tidemark::cuda
