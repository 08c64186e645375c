// Takes device memory in every way that the ledger tells apart. With `hidden`, one block is kept from the collector.
#include <cuda.h>
#include <dlfcn.h>

#include <cstring>

#include "../../collectors/cuda/programs/check.h"

__device__ char table[40 * MiB];

__global__ void touchTable(int index) { table[index] = 1; }

template <class... Arguments>
auto find(void* library, const char* name) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
}

// The collector lends its subscription to a program, and stands in for CUPTI's functions once CUDA has started. One
// that was found before then is still the real one, and can turn a callback off.
class Blindfold {
 public:
  Blindfold() : cupti_(dlopen(getenv("TIDEMARK_CUDA_CUPTI"), RTLD_NOW)) {
    enable_ = find<unsigned, void*, int, unsigned>(cupti_, "cuptiEnableCallback");
  }

  void allocate(size_t bytes) const {
    constexpr int kDriverCalls = 1;
    constexpr unsigned kMemAlloc = 243;
    void* subscriber = nullptr;
    CHECK((find<void**, void (*)(), void*>(cupti_, "cuptiSubscribe")(
        &subscriber, [] {}, nullptr)));
    CHECK(enable_(0, subscriber, kDriverCalls, kMemAlloc));
    CUdeviceptr block = 0;
    CHECK(cuMemAlloc(&block, bytes));
    CHECK(enable_(1, subscriber, kDriverCalls, kMemAlloc));
  }

 private:
  void* cupti_;
  int (*enable_)(unsigned, void*, int, unsigned);
};

SITE void allocateBlocks() {
  void* block = nullptr;
  for (int i = 0; i < 10; i++) CHECK(cudaMalloc(&block, 2 * MiB + 1));
  for (int i = 0; i < 100; i++) CHECK(cudaMalloc(&block, 1000));
  CHECK(cudaFree(block));
  CHECK(cudaMallocHost(&block, 1000));
}

SITE void useStreams() {
  cudaStream_t streams[40];
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreate(&stream));
  void* block = nullptr;
  CHECK(cudaMallocAsync(&block, MiB, streams[0]));
}

int main(int count, char** words) {
  const Blindfold* blindfold = count > 1 && strcmp(words[1], "hidden") == 0 ? new Blindfold : nullptr;
  CHECK(cudaFree(nullptr));
  if (blindfold != nullptr) blindfold->allocate(256 * MiB);
  allocateBlocks();
  touchTable<<<1, 1>>>(1);
  useStreams();
  CHECK(cudaDeviceSynchronize());
  size_t free = 0;
  size_t total = 0;
  CHECK(cudaMemGetInfo(&free, &total));
  printf("%zu\n", total - free);
}
