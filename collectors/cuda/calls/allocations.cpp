// The driver's functions that allocate and free, but for virtual memory and graphs.
#include "cuda/calls/array_bytes.h"
#include "cuda/calls/blocks.h"
#include "cuda/calls/functions.h"
#include "cuda/calls/pointers.h"

namespace tidemark::cuda {
namespace {

NewBlock blockIn(const DriverCall& call, Space space, const char* kind, uint64_t bytes) {
  NewBlock block{space, deviceOf(call.context), kind, bytes};
  block.owner = call.context;
  return block;
}

void settle(const DriverCall& call, const NewBlock& block) {
  if (!call.succeeded) return refuseBlock(call.thread, block);
  if (block.bytes == 0 || (block.address | block.key) == 0) return;
  call.thread.stack();
  addBlock(*call.entry.write(), call.thread, block);
}

template <class Pointer>
void allocate(const DriverCall& call, Space space, const Pointer* result, uint64_t bytes, const char* kind = "plain") {
  NewBlock block = blockIn(call, space, kind, bytes);
  if (call.succeeded) block.address = addressOf(*result);
  settle(call, block);
}

template <class Parameters, Space kSpace>
void allocateOnDevice(const DriverCall& call) {
  allocate(call, kSpace, call.as<Parameters>().dptr, call.as<Parameters>().bytesize);
}

template <class Parameters>
void allocatePinned(const DriverCall& call) {
  allocate(call, Space::Pinned, call.as<Parameters>().pp, call.as<Parameters>().bytesize);
}

void registerHost(const DriverCall& call) {
  const auto& parameters = call.as<cuMemHostRegister_v2_params>();
  allocate(call, Space::Pinned, &parameters.p, parameters.bytesize, "registered");
}

void allocatePitched(const DriverCall& call) {
  const auto& parameters = call.as<cuMemAllocPitch_v2_params>();
  const uint64_t pitch = call.succeeded ? *parameters.pPitch : parameters.WidthInBytes;
  NewBlock block = blockIn(call, Space::Device, "pitched", pitch * parameters.Height);
  block.pitch = pitch;
  if (call.succeeded) block.address = *parameters.dptr;
  settle(call, block);
}

// A pool outlives contexts, and may lie on another device or on the host.
template <class Parameters>
void allocateInStream(const DriverCall& call) {
  if (call.thread.call.madeNodes) return;
  const auto& parameters = call.as<Parameters>();
  NewBlock block{Space::Device, deviceOf(call.context), "stream-ordered", parameters.bytesize};
  if (call.succeeded) {
    block.address = *parameters.dptr;
    block.stream = call.idOf(parameters.hStream);
    const PointerFacts facts(block.address);
    if (facts.type == CU_MEMORYTYPE_DEVICE && facts.device >= 0) block.device = facts.device;
    if (facts.type == CU_MEMORYTYPE_HOST) block.space = Space::Pinned;
    if (facts.managed != 0) block.space = Space::Managed;
  }
  settle(call, block);
}

template <class Handle>
void allocateArray(const DriverCall& call, const Handle* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                   unsigned levels) {
  if (shape == nullptr) return;
  NewBlock block = blockIn(call, Space::Device, "array", arrayBytes(*shape, levels));
  if (call.succeeded) block.key = addressOf(*handle);
  settle(call, block);
}

void allocateFlatArray(const DriverCall& call) {
  const auto& [handle, flat] = call.as<cuArrayCreate_v2_params>();
  if (flat == nullptr) return;
  const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
  allocateArray(call, handle, &shape, 1);
}

void allocateDeepArray(const DriverCall& call) {
  const auto& [handle, shape] = call.as<cuArray3DCreate_v2_params>();
  allocateArray(call, handle, shape, 1);
}

void allocateMipmaps(const DriverCall& call) {
  const auto& [handle, shape, levels] = call.as<cuMipmappedArrayCreate_params>();
  allocateArray(call, handle, shape, levels);
}

// The block is the first parameter of every function that frees one.
void release(const DriverCall& call) {
  if (call.succeeded && !call.thread.call.madeNodes) freeBlock(*call.entry.write(), call.thread, call.as<uint64_t>());
}

}  // namespace

const NamedHandler kAllocationHandlers[] = {
    {"cuMemAlloc_v2", allocateOnDevice<cuMemAlloc_v2_params, Space::Device>},
    {"cuMemAllocManaged", allocateOnDevice<cuMemAllocManaged_params, Space::Managed>},
    {"cuMemAllocPitch_v2", allocatePitched},
    {"cuMemAllocHost_v2", allocatePinned<cuMemAllocHost_v2_params>},
    {"cuMemHostAlloc", allocatePinned<cuMemHostAlloc_params>},
    {"cuMemHostAlloc_v2", allocatePinned<cuMemHostAlloc_params>},
    {"cuMemHostRegister", registerHost},
    {"cuMemHostRegister_v2", registerHost},
    {"cuMemAllocAsync", allocateInStream<cuMemAllocAsync_params>},
    {"cuMemAllocFromPoolAsync", allocateInStream<cuMemAllocFromPoolAsync_params>},
    {"cuArrayCreate_v2", allocateFlatArray},
    {"cuArray3DCreate_v2", allocateDeepArray},
    {"cuMipmappedArrayCreate", allocateMipmaps},
    {"cuMemFree_v2", release},
    {"cuMemFreeAsync", release},
    {"cuMemFreeHost", release},
    {"cuMemHostUnregister", release},
    {"cuArrayDestroy", release},
    {"cuMipmappedArrayDestroy", release},
    {},
};

}  // namespace tidemark::cuda
