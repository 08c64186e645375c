// Blocks of 8 MiB that are needed, although they may not seem so, and one that is freed late.
// With an argument, it only runs out of memory before its first kernel.
#include <cuda.h>

#include "../../cuda/programs/check.h"

constexpr size_t size = 8 * MiB;
constexpr unsigned floats = size / sizeof(float);

__device__ float variable[floats];

__global__ void fillOnSignal(const volatile int* flag, float* data) {
  while (*flag == 0) __nanosleep(100000);
  for (unsigned index = threadIdx.x; index < floats; index += blockDim.x) data[index] = 1;
}

#define BLOCK(name, bytes)            \
  SITE float* name() {                \
    float* block = nullptr;           \
    CHECK(cudaMalloc(&block, bytes)); \
    return block;                     \
  }

BLOCK(symbol_source, size)
BLOCK(node_block, size)
BLOCK(awaited_block, size)
BLOCK(late_block, size)
BLOCK(peak_block, 8 * size)
BLOCK(refused_block, size_t{1} << 42)

// One piece of memory at two addresses, of which one is used.
SITE void aliased_block() {
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc rights{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr address = 0;
  CHECK(cuMemCreate(&handle, size, &properties, 0));
  CHECK(cuMemAddressReserve(&address, 2 * size, 0, 0, 0));
  for (const CUdeviceptr each : {address, address + size}) CHECK(cuMemMap(each, size, 0, handle, 0));
  CHECK(cuMemSetAccess(address, 2 * size, &rights, 1));
  CHECK(cuMemsetD8(address + size, 0, size));
  CHECK(cudaDeviceSynchronize());
  CHECK(cuMemUnmap(address, 2 * size));
  CHECK(cuMemRelease(handle));
}

void clearByNode(float* block) {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t executable = nullptr;
  const cudaMemsetParams rows{block, 4096, 7, sizeof(float), 1024, size / 4096};
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &rows));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, nullptr));
  CHECK(cudaFree(block));
}

// The kernel is launched before the peak, and writes after it.
void peakDuringKernel() {
  cudaStream_t stream = nullptr;
  int* flag = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaMallocHost(&flag, sizeof *flag));
  *flag = 0;
  float *late = late_block(), *awaited = awaited_block();
  CHECK(cudaMemset(late, 0, size));
  fillOnSignal<<<1, 1024, 0, stream>>>(flag, awaited);
  float* peak = peak_block();
  *static_cast<volatile int*>(flag) = 1;
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemset(peak, 0, 8 * size));
  for (float* block : {peak, awaited, late}) CHECK(cudaFree(block));
}

int main(int count, char**) {
  float* block = symbol_source();
  if (count > 1) refused_block();
  CHECK(cudaMemcpyToSymbol(variable, block, size, 0, cudaMemcpyDeviceToDevice));
  CHECK(cudaFree(block));
  clearByNode(node_block());
  aliased_block();
  peakDuringKernel();
}
