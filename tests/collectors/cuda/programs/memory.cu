// The corners of CUDA memory: pools, arrays, virtual memory, managed variables, threads and a reset. Link with -lcuda.
#include <cuda.h>

#include <thread>

#include "check.h"

namespace physics {
__managed__ int counter[1024];
}
__global__ void count() { physics::counter[threadIdx.x]++; }
__global__ void touch(char* data) { data[threadIdx.x] = 1; }

SITE void own_pool() {
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 0};
  cudaMemPool_t pool;
  unsigned long long threshold = 256 * MiB;
  void* block;
  CHECK(cudaMemPoolCreate(&pool, &properties));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  CHECK(cudaMallocFromPoolAsync(&block, 3 * MiB, pool, nullptr));
  CHECK(cudaFreeAsync(block, nullptr));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemPoolTrimTo(pool, 0));
  CHECK(cudaMemPoolDestroy(pool));
}

// (64 x 64 + 32 x 32 + 16 x 16) x 4 bytes.
SITE void mipmaps() {
  cudaMipmappedArray_t levels;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<uchar4>();
  CHECK(cudaMallocMipmappedArray(&levels, &format, make_cudaExtent(64, 64, 0), 3));
  CHECK(cudaFreeMipmappedArray(levels));
}

SITE void volume() {
  cudaPitchedPtr block;
  CHECK(cudaMalloc3D(&block, make_cudaExtent(512, 4, 8)));
  CHECK(cudaFree(block.ptr));
}

// Two blocks side by side, unmapped by one call. The second is never released, so it leaks.
SITE void joined_mappings() {
  CUmemAllocationProp where = {};
  where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  where.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr range;
  CUmemGenericAllocationHandle handles[2];
  CHECK(cuMemAddressReserve(&range, 4 * MiB, 0, 0, 0));
  for (int i = 0; i < 2; i++) {
    CHECK(cuMemCreate(&handles[i], 2 * MiB, &where, 0));
    CHECK(cuMemMap(range + i * 2 * MiB, 2 * MiB, 0, handles[i], 0));
  }
  CHECK(cuMemSetAccess(range, 4 * MiB, &access, 1));
  CHECK(cuMemsetD8(range + 3 * MiB, 0, 100));
  CHECK(cudaDeviceSynchronize());
  CHECK(cuMemRelease(handles[0]));
  CHECK(cuMemUnmap(range, 4 * MiB));
}

SITE void prefetched() {
  char* field;
  CHECK(cudaMallocManaged(&field, 4 * MiB));
  memset(field, 1, 4 * MiB);
#if CUDART_VERSION >= 13000
  CHECK(cudaMemPrefetchAsync(field, 4 * MiB, {cudaMemLocationTypeDevice, 0}, 0));
#else
  CHECK(cudaMemPrefetchAsync(field, 4 * MiB, 0));
#endif
  touch<<<1, 32>>>(field);
  count<<<1, 32>>>();
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaFree(field));
}

SITE void in_thread() {
  for (int i = 0; i < 10; i++) {
    char* block;
    CHECK(cudaMalloc(&block, 1000));
    touch<<<1, 32, 0, cudaStreamPerThread>>>(block);
    CHECK(cudaFree(block));
  }
}

SITE void refused_pinned() {
  void* block;
  CHECK(cudaMallocHost(&block, size_t{1} << 50) == cudaSuccess);
  cudaGetLastError();
}

// It fails, but not for lack of memory.
SITE void invalid_pinned() {
  CHECK(cudaHostRegister(nullptr, MiB, cudaHostRegisterDefault) == cudaSuccess);
  cudaGetLastError();
}

SITE void freed_by_reset() {
  void *block, *staging;
  CHECK(cudaMalloc(&block, MiB));
  CHECK(cudaMallocHost(&staging, MiB));
  touch<<<1, 32>>>(static_cast<char*>(block));
  CHECK(cudaDeviceReset());
}

SITE void after_reset() {
  char* block;
  CHECK(cudaMalloc(&block, 5000));
  touch<<<1, 32>>>(block);
  CHECK(cudaDeviceSynchronize());
}

int main() {
  own_pool();
  mipmaps();
  volume();
  joined_mappings();
  prefetched();
  std::thread first(in_thread), second(in_thread);
  first.join();
  second.join();
  refused_pinned();
  invalid_pinned();
  freed_by_reset();
  after_reset();
}
