#include "access/launches/gpu.h"

#include "access/driver.h"

namespace tidemark::access {
namespace {

constexpr uint64_t kAlignment = 256;
constexpr uint64_t kChunkBytes = uint64_t{16} << 20;
constexpr char kNoMemory[] = "access-no-room";

Vector<Gpu*> gpus;

void* pointerTo(uint64_t address) {
  return reinterpret_cast<void*>(address);
}  // NOLINT: the GPU's addresses are numbers

bool setUp(Gpu& gpu) {
  CUstream stream = nullptr;
  void* pinned = nullptr;
  gpu.device = currentDevice();
  if (driver.StreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS ||
      sanitizerGetStreamHandle(gpu.context, stream, &gpu.stream) != SANITIZER_SUCCESS ||
      sanitizerAllocHost(gpu.context, &pinned, Gpu::kStagingBytes + Gpu::kMostBatches * sizeof(uint32_t)) != 0) {
    return false;
  }
  gpu.staging = static_cast<char*>(pinned);
  gpu.signals = reinterpret_cast<uint32_t*>(gpu.staging + Gpu::kStagingBytes);
  return true;
}

Gpu* gpuOf(CUcontext context) {
  const StateLock lock;
  for (Gpu* gpu : gpus) {
    if (gpu->context == context) return gpu;
  }
  auto* gpu = allocateZeroed<Gpu>();
  if (gpu == nullptr) return nullptr;
  gpu->context = context;
  if (gpus.push(gpu)) return gpu;
  free(gpu);
  return nullptr;
}

}  // namespace

uint64_t GpuMemory::take(CUcontext context, uint64_t bytes) {
  bytes = roundUp(bytes, kAlignment);
  for (size_t index = 0; index < spare_.size(); index++) {
    Extent& extent = spare_[index];
    if (extent.end - extent.start < bytes) continue;
    const uint64_t address = extent.start;
    extent.start += bytes;
    if (extent.start == extent.end) spare_.erase(index);
    return address;
  }
  void* chunk = nullptr;
  const uint64_t chunkBytes = greater(bytes, kChunkBytes);
  if (!succeeded(sanitizerAlloc(context, &chunk, chunkBytes), kNoMemory, "the counters found no room on the GPU"))
    return 0;
  const auto start = reinterpret_cast<uint64_t>(chunk);
  chunkStarts_.push(start);
  if (chunkBytes > bytes) addExtent({start + bytes, start + chunkBytes});
  return start;
}

void GpuMemory::give(uint64_t address, uint64_t bytes) {
  if (address != 0) addExtent({address, address + roundUp(bytes, kAlignment)});
}

// A copy may not span two chunks, even where they lie side by side.
void GpuMemory::addExtent(Extent extent) {
  const auto joins = [this](const Extent& low, const Extent& high) {
    if (low.end != high.start) return false;
    for (const uint64_t start : chunkStarts_) {
      if (start == high.start) return false;
    }
    return true;
  };
  const size_t next = spare_.partitionPoint([&](const Extent& other) { return other.start < extent.start; });
  if (next < spare_.size() && joins(extent, spare_[next])) {
    extent.end = spare_[next].end;
    spare_.erase(next);
  }
  if (next > 0 && joins(spare_[next - 1], extent)) {
    spare_[next - 1].end = extent.end;
  } else {
    spare_.insert(next, extent);
  }
}

bool Gpu::clear(uint64_t address, uint64_t bytes) const {
  return sanitizerMemset(pointerTo(address), 0, bytes, stream) == SANITIZER_SUCCESS;
}

bool Gpu::upload(uint64_t address, void* from, uint64_t bytes) const {
  return sanitizerMemcpyHostToDeviceAsync(pointerTo(address), from, bytes, stream) == SANITIZER_SUCCESS;
}

bool Gpu::settle() const { return sanitizerStreamSynchronize(stream) == SANITIZER_SUCCESS; }

bool Gpu::download(uint64_t address, uint64_t bytes) const {
  return sanitizerMemcpyDeviceToHost(staging, pointerTo(address), bytes, stream) == SANITIZER_SUCCESS;
}

Gpu* lockGpu(CUcontext context) {
  Gpu* gpu = context != nullptr ? gpuOf(context) : nullptr;
  if (gpu == nullptr) return nullptr;
  gpu->lock.lock();
  if (gpu->staging != nullptr || setUp(*gpu)) return gpu;
  gpu->lock.unlock();
  return nullptr;
}

void forEachIdleGpu(void (*visit)(Gpu&)) {
  const auto gpuAt = [](size_t index) {
    const StateLock lock;
    return index < gpus.size() ? gpus[index] : nullptr;
  };
  for (size_t index = 0; Gpu* gpu = gpuAt(index); index++) {
    if (!gpu->lock.tryLock()) continue;
    if (load(gpu->context) != nullptr && gpu->staging != nullptr) visit(*gpu);
    gpu->lock.unlock();
  }
}

void forgetGpu(CUcontext context) {
  const StateLock lock;
  for (Gpu* gpu : gpus) {
    if (gpu->context == context) store(gpu->context, nullptr);
  }
}

}  // namespace tidemark::access
