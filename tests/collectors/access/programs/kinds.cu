// Every kind of allocation, and every way of giving the GPU work. Each block has 8 MiB.
#include <cuda.h>

#include <csignal>
#include <thread>
#include <vector>

#include "../../cuda/programs/check.h"

constexpr size_t size = 8 * MiB;
constexpr unsigned blocks = size / sizeof(float) / 256;

__global__ void fill(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void inGraph(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] = 2; }
__global__ void awaitHost(const volatile int* flag, float* data) {
  while (*flag == 0) __nanosleep(100000);
  data[threadIdx.x] = 1;
}

#define BLOCK(name, call)   \
  SITE float* name() {      \
    float* block = nullptr; \
    CHECK(call);            \
    return block;           \
  }

cudaStream_t stream;
size_t pitch;

BLOCK(first_tenant, cudaMalloc(&block, size))
BLOCK(second_tenant, cudaMalloc(&block, size))
BLOCK(copied_block, cudaMalloc(&block, size))
BLOCK(cleared_block, cudaMalloc(&block, size))
BLOCK(pitched_block, cudaMallocPitch(&block, &pitch, 4096, size / 4096))
BLOCK(volume_block, cudaMalloc(&block, size))
BLOCK(managed_block, cudaMallocManaged(&block, size))
BLOCK(pinned_block, cudaMallocHost(&block, size))
BLOCK(ordered_block, cudaMallocAsync(&block, size, stream))
BLOCK(graph_input, cudaMalloc(&block, size))
BLOCK(graph_copy, cudaMalloc(&block, size))
BLOCK(graph_block, cudaMallocAsync(&block, size, stream))
BLOCK(thread_block, cudaMalloc(&block, size))
BLOCK(awaited_block, cudaMalloc(&block, 1024))
BLOCK(exported_block, cudaMalloc(&block, size))
BLOCK(last_block, cudaMalloc(&block, size))

SITE void mapped_block() {
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc rights{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr address = 0;
  CHECK(cuMemCreate(&handle, size, &properties, 0));
  CHECK(cuMemAddressReserve(&address, size, 0, 0, 0));
  CHECK(cuMemMap(address, size, 0, handle, 0));
  CHECK(cuMemSetAccess(address, size, &rights, 1));
  fill<<<blocks, 256>>>(reinterpret_cast<float*>(address));
  CHECK(cudaDeviceSynchronize());
  CHECK(cuMemUnmap(address, size));
  CHECK(cuMemRelease(handle));
}

SITE void copies() {
  const std::vector<char> host(size);
  float* block = copied_block();
  CHECK(cudaMemcpy(block, host.data(), size, cudaMemcpyHostToDevice));
  CHECK(cudaFree(block));
  block = cleared_block();
  CHECK(cudaMemset(block, 0, size / 2));
  CHECK(cuMemsetD32(reinterpret_cast<CUdeviceptr>(block) + size / 2, 7, size / 16));
  CHECK(cudaFree(block));
  block = pitched_block();
  CHECK(cudaMemcpy2D(block, pitch, host.data(), 2048, 2048, size / 4096, cudaMemcpyHostToDevice));
  CHECK(cudaMemset2D(block + 512, pitch, 0, 1024, size / 4096));
  CHECK(cudaFree(block));
  // The first half of the rows of every slice.
  cudaMemcpy3DParms volume{};
  volume.srcPtr = make_cudaPitchedPtr(const_cast<char*>(host.data()), 4096, 4096, 128);
  volume.dstPtr = make_cudaPitchedPtr(volume_block(), 4096, 4096, 256);
  volume.extent = make_cudaExtent(4096, 128, 8);
  volume.kind = cudaMemcpyHostToDevice;
  CHECK(cudaMemcpy3D(&volume));
  CHECK(cudaFree(volume.dstPtr.ptr));
}

void graph() {
  float *input = graph_input(), *copy = graph_copy();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  inGraph<<<blocks, 256, 0, stream>>>(input);
  float* inner = graph_block();
  inGraph<<<blocks / 2, 256, 0, stream>>>(inner);
  CHECK(cudaMemsetAsync(inner + size / 8, 0, size / 4, stream));
  CHECK(cudaMemcpyAsync(copy, input, size, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaFreeAsync(inner, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int launch = 0; launch < 3; launch++) CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaFree(input));
  CHECK(cudaFree(copy));
}

void inThread() {
  float* block = thread_block();
  for (int launch = 0; launch < 5; launch++) fill<<<blocks, 256, 0, cudaStreamPerThread>>>(block);
  CHECK(cudaFree(block));
}

// With an argument, it is killed at the end.
int main(int count, char**) {
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  float* block = first_tenant();
  fill<<<blocks, 256>>>(block);
  CHECK(cudaFree(block));
  CHECK(cudaFree(second_tenant()));
  copies();
  graph();
  mapped_block();

  block = ordered_block();
  fill<<<blocks, 256, 0, stream>>>(block);
  CHECK(cudaFreeAsync(block, stream));
  fill<<<blocks / 8, 256>>>(managed_block());
  float* pinned = pinned_block();
  fill<<<blocks / 8, 256>>>(pinned);

  std::thread threads[] = {std::thread(inThread), std::thread(inThread), std::thread(inThread)};
  for (std::thread& thread : threads) thread.join();

  // A tool that waits for every kernel would hang here.
  auto* flag = reinterpret_cast<volatile int*>(pinned + size / 8);
  *flag = 0;
  awaitHost<<<1, 256, 0, stream>>>(const_cast<int*>(flag), awaited_block());
  *flag = 1;
  CHECK(cudaDeviceSynchronize());

  void* refused = nullptr;
  CHECK(cudaMalloc(&refused, size_t{1} << 42) != cudaErrorMemoryAllocation);
  cudaIpcMemHandle_t handle;
  CHECK(cudaIpcGetMemHandle(&handle, exported_block()));
  fill<<<blocks / 4, 256>>>(last_block());
  CHECK(cudaDeviceSynchronize());
  if (count > 1) raise(SIGKILL);
}
