#include "access/calls.h"

#include "access/launches/launches.h"
#include "access/memory/blocks.h"
#include "access/memory/silent_copies.h"
#include "cuda/calls/array_bytes.h"
#include "cuda/support/names.h"

namespace tidemark::access {
namespace {

void settle(const DriverCall& made, NewBlock block) {
  const int device = currentDevice();
  block.device = block.space == Space::Pinned ? -1 : device;
  if (made.succeeded) return addBlock(block);
  api::recordFailure({block.space, block.device, block.bytes, call.stack(), block.kind, -1});
}

template <Space kSpace>
void allocate(const DriverCall& made) {
  settle(made, {kSpace, 0, "plain", made.result(0), made.words[1], made.context, false});
}

void allocatePitched(const DriverCall& made) {
  const uint64_t pitch = made.succeeded ? made.result(1) : made.words[2];
  settle(made, {Space::Device, 0, "pitched", made.result(0), pitch * made.words[3], made.context, false});
}

// A pool may lie on the host.
Space spaceAt(uint64_t address) {
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned type = 0;
  unsigned isManaged = 0;
  void* values[] = {&type, &isManaged};
  driver.PointerGetAttributes(2, names, values, address);
  if (isManaged != 0) return Space::Managed;
  return type == CU_MEMORYTYPE_HOST ? Space::Pinned : Space::Device;
}

template <size_t kStream>
void allocateInStream(const DriverCall& made) {
  if (isCaptured(made, kStream)) return noteGraphBlock(made.result(0));
  const Space space = made.succeeded ? spaceAt(made.result(0)) : Space::Device;
  settle(made, {space, 0, "stream-ordered", made.result(0), made.words[1], nullptr, false});
}

void registerHost(const DriverCall& made) {
  settle(made, {Space::Pinned, 0, "registered", made.words[0], made.words[1], made.context, false});
}

void map(const DriverCall& made) {
  if (!made.succeeded) return;
  settle(made, {Space::Device, 0, "virtual", made.words[0], made.words[1], nullptr, false});
  noteMapping(made.words[3], made.words[0]);
}

void releaseHandle(const DriverCall& made) { forgetMappings(made.words[0]); }

void refuseVirtual(const DriverCall& made) {
  if (!made.succeeded) settle(made, {Space::Device, 0, "virtual", 0, made.words[1], nullptr, false});
}

void allocateArray(const DriverCall& made, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  if (shape == nullptr) return;
  settle(made, {Space::Device, 0, "array", made.result(0), cuda::arrayBytes(*shape, levels), made.context, true});
}

void allocateFlatArray(const DriverCall& made) {
  const auto* flat = made.pointer<CUDA_ARRAY_DESCRIPTOR>(1);
  if (flat == nullptr) return;
  const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
  allocateArray(made, &shape, 1);
}

void allocateDeepArray(const DriverCall& made) { allocateArray(made, made.pointer<CUDA_ARRAY3D_DESCRIPTOR>(1), 1); }

void allocateMipmaps(const DriverCall& made) {
  allocateArray(made, made.pointer<CUDA_ARRAY3D_DESCRIPTOR>(1), static_cast<uint32_t>(made.words[2]));
}

void release(const DriverCall& made) {
  if (made.succeeded) freeBlocks(made.words[0], made.words[0] + 1, call.start);
}

void releaseInStream(const DriverCall& made) {
  if (!isCaptured(made, 1)) release(made);
}

void unmap(const DriverCall& made) {
  if (made.succeeded) freeBlocks(made.words[0], made.words[0] + made.words[1], call.start);
}

template <size_t kAddress>
void share(const DriverCall& made) {
  if (made.succeeded) shareBlock(made.words[kAddress]);
}

void shareVirtualMemory(const DriverCall&) { shareBlock(0); }

void beginCapture(const DriverCall& made) { countCaptures(made.succeeded ? 1 : 0); }
void endCapture(const DriverCall&) { countCaptures(-1); }
void noteVolume(const DriverCall& made) { call.volume = made.pointer<CUDA_MEMCPY3D>(0); }
void beforeContextEnds(const DriverCall&) { readAllLaunches(); }

// In the usual mode, allocating or waiting would spoil any graph that the program is capturing.
void relaxCaptures() {
  call.captureMode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver.ThreadExchangeStreamCaptureMode(&call.captureMode);
}

void beforeLaunch(const DriverCall& made) {
  relaxCaptures();
  enterLaunchCall(made.context);
}

void afterLaunch(const DriverCall& made) {
  leaveLaunchCall(made.succeeded);
  driver.ThreadExchangeStreamCaptureMode(&call.captureMode);
}

// A launch counts as running until it is read, so this also comes before what may become the peak.
void readEnded(const DriverCall&) {
  relaxCaptures();
  readEndedLaunches();
  driver.ThreadExchangeStreamCaptureMode(&call.captureMode);
}

struct Handlers {
  const char* names;  // Patterns, a line each.
  void (*before)(const DriverCall&);
  void (*after)(const DriverCall&);
};

// The first that matches counts.
constexpr Handlers kHandlers[] = {
    {"cuLaunch*Kernel*\ncuLaunchGrid*\ncuLaunch\ncuGraphLaunch", beforeLaunch, afterLaunch},
    {"cuMemAlloc", readEnded, allocate<Space::Device>},
    {"cuMemAllocManaged", nullptr, allocate<Space::Managed>},
    {"cuMemAllocHost\ncuMemHostAlloc", nullptr, allocate<Space::Pinned>},
    {"cuMemAllocPitch", nullptr, allocatePitched},
    {"cuMemAllocAsync", nullptr, allocateInStream<2>},
    {"cuMemAllocFromPoolAsync", nullptr, allocateInStream<3>},
    {"cuMemHostRegister", nullptr, registerHost},
    {"cuMemCreate", nullptr, refuseVirtual},
    {"cuMemMap", nullptr, map},
    {"cuMemRelease", releaseHandle, nullptr},
    {"cuArrayCreate", nullptr, allocateFlatArray},
    {"cuArray3DCreate", nullptr, allocateDeepArray},
    {"cuMipmappedArrayCreate", nullptr, allocateMipmaps},
    {"cuMemFree\ncuMemFreeHost\ncuMemHostUnregister\ncuArrayDestroy\ncuMipmappedArrayDestroy", nullptr, release},
    {"cuMemFreeAsync", nullptr, releaseInStream},
    {"cuMemUnmap", nullptr, unmap},
    {"cuIpcGetMemHandle\ncuMemPoolExportPointer\ncuMemGetHandleForAddressRange", nullptr, share<1>},
    {"cuPointerSetAttribute", nullptr, share<2>},  // A network card is about to reach it.
    {"cuMem*ShareableHandle\ncuMulticastBind*", nullptr, shareVirtualMemory},
    {"cuStreamBeginCapture*", nullptr, beginCapture},
    {"cuStreamEndCapture", nullptr, endCapture},
    {"cuMemcpy3DBatch*\ncuMemcpy3DWith*\ncuMemBatchDecompress*", nullptr, afterUnknownCopy},
    {"cuMemcpy3D*", noteVolume, afterVolumeCopy},  // The form for peers has the same layout.
    {"cuMemcpy2D*", nullptr, afterPlaneCopy},
    {"cuMemcpyHtoA*\ncuMemcpyDtoA", nullptr, afterCopyToArray},
    {"cuMemcpyAtoH*\ncuMemcpyAtoD", nullptr, afterCopyFromArray},
    {"cuMemcpyWithAttributesAsync", nullptr, afterCopyWithAttributes},
    {"cuMemcpyBatchAsync", nullptr, afterBatchCopy},
    {"cu*Synchronize", nullptr, readEnded},
    {"cuCtxDestroy\ncuDevicePrimaryCtxRelease\ncuDevicePrimaryCtxReset", beforeContextEnds, nullptr},
    {"*", nullptr, nullptr},
};

const Handlers& handlersOf(Sanitizer_CallbackId id, const char* name) {
  static const Handlers* known[2048];
  constexpr size_t kKnown = sizeof known / sizeof(void*);
  const Handlers* found = id < kKnown ? load(known[id]) : nullptr;
  if (found != nullptr) return *found;
  const cuda::PlainName plain(name);
  for (found = kHandlers; !cuda::matchesAny(found->names, plain.text);) found++;
  if (id < kKnown) store(known[id], found);
  return *found;
}

}  // namespace

void onDriverCall(Sanitizer_CallbackId id, const Sanitizer_CallbackData& data) {
  const bool enters = data.callbackSite == SANITIZER_API_ENTER;
  if (enters ? call.depth++ > 0 : call.depth == 0 || --call.depth > 0) return;
  const Handlers& handlers = handlersOf(id, data.functionName);
  if (enters) {
    call = {};
    call.depth = 1;
    if (handlers.after != nullptr) call.start = api::now();
  } else if (call.transfer != nullptr) {
    exchange(call.transfer, nullptr)->end = api::now();
  }
  const auto handler = enters ? handlers.before : handlers.after;
  if (handler == nullptr) return;
  const auto* status = static_cast<const CUresult*>(data.functionReturnValue);
  handler({static_cast<const uint64_t*>(data.functionParams), data.context, !enters && *status == CUDA_SUCCESS,
           strstr(data.functionName, "_pt") != nullptr, strstr(data.functionName, "Async") != nullptr});
}

}  // namespace tidemark::access
