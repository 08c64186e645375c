// Loaded before a real PyTorch, this makes its CPU tensors the blocks of a GPU's pool. Only the allocator is a
// stand-in.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace c10 {

struct Device {
  int8_t type;
  int8_t index;
};

// The collector takes their place, also when it attaches.
void reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device) {}
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) {}

}  // namespace c10

namespace {

constexpr size_t kSmallest = 256;  // Scalars stay on the host, as an optimizer's step counts do.
constexpr size_t kRounding = 512;
constexpr c10::Device kGpu{1, 0};

struct Pool {
  std::mutex lock;
  std::map<void*, size_t> sizes;
  std::map<size_t, std::vector<void*>> spare;
  size_t used = 0;
  size_t peak = 0;
  size_t capacity = size_t{1} << 32;
};

Pool& pool = *new Pool;

}  // namespace

namespace c10 {

void* alloc_cpu(size_t bytes) {  // NOLINT: PyTorch's name
  if (bytes < kSmallest) return bytes == 0 ? nullptr : aligned_alloc(64, kSmallest);
  bytes = (bytes + kRounding - 1) / kRounding * kRounding;
  const std::lock_guard held(pool.lock);
  if (pool.used + bytes > pool.capacity) {
    reportOutOfMemoryToProfiler(static_cast<int64_t>(bytes), pool.used, pool.used, kGpu);
    throw std::runtime_error("out of memory");
  }
  std::vector<void*>& spare = pool.spare[bytes];
  // The host's hooks must not see it.
  if (spare.empty())
    spare.push_back(reinterpret_cast<void*>(
        syscall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
  void* block = spare.back();
  spare.pop_back();
  pool.sizes[block] = bytes;
  pool.used += bytes;
  pool.peak = std::max(pool.peak, pool.used);
  reportMemoryUsageToProfiler(block, static_cast<int64_t>(bytes), pool.used, pool.used, kGpu);
  return block;
}

void free_cpu(void* block) {  // NOLINT: PyTorch's name
  const std::lock_guard held(pool.lock);
  const auto entry = pool.sizes.extract(block);
  if (!entry) return free(block);
  pool.used -= entry.mapped();
  pool.spare[entry.mapped()].push_back(block);
  reportMemoryUsageToProfiler(block, -static_cast<int64_t>(entry.mapped()), pool.used, pool.used, kGpu);
}

}  // namespace c10

namespace at::cuda {

void* getCurrentCUDABlasHandle() { return c10::alloc_cpu(size_t{4} << 20); }  // NOLINT: PyTorch's name

}  // namespace at::cuda

extern "C" {

void makeWorkspace() { at::cuda::getCurrentCUDABlasHandle(); }
size_t peakBytes() { return pool.peak; }
void setCapacity(size_t bytes) { pool.capacity = bytes; }

int cuCtxGetDevice(int* device) { return *device = 0; }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }

int cuMemGetInfo_v2(uint64_t* free, uint64_t* total) {  // NOLINT: the driver's name
  *free = pool.capacity - pool.used;
  *total = pool.capacity;
  return 0;
}
}
