// Rarer ways of giving the GPU work, each on a block of 4 MiB that it covers. It needs CUDA 13, and ends with a fault.
#include <cooperative_groups.h>

#include <vector>

#include "../../cuda/programs/check.h"

constexpr size_t size = 4 * MiB;
constexpr unsigned floats = size / sizeof(float);

__global__ void fill(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void inChild(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void inLoop(float* data, cudaGraphConditionalHandle again) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  const float rounds = data[index] += 1;
  if (index == 0) cudaGraphSetConditional(again, rounds < 3);
}
__global__ void together(float* data) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (unsigned index = grid.thread_rank(); index < floats; index += grid.size()) data[index] = 1;
  grid.sync();
}
__global__ void faulty(float* data) { data[size_t{1} << 40] = 1; }

#define BLOCK(name)                  \
  SITE float* name() {               \
    float* block = nullptr;          \
    CHECK(cudaMalloc(&block, size)); \
    return block;                    \
  }

BLOCK(cooperative_block)
BLOCK(batch_block)
BLOCK(array_source)
BLOCK(array_target)
BLOCK(captured_source)
BLOCK(beside_block)
BLOCK(child_block)
BLOCK(branch_block)
BLOCK(loop_block)
BLOCK(queued_block)
BLOCK(reset_block)
BLOCK(faulty_block)

cudaStream_t stream;

template <class Work>
cudaGraph_t graphOf(Work work) {
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void run(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
}

void copies() {
  const std::vector<char> host(size);
  void* target = batch_block();
  const void* source = host.data();
  cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderStream};
  size_t first = 0;
  CHECK(cudaMemcpyBatchAsync(&target, &source, &size, 1, &attributes, &first, 1, stream));
  CHECK(cudaFree(target));

  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  float* block = array_source();
  CHECK(cudaMallocArray(&array, &format, 1024, 1024));
  CHECK(cudaMemcpy2DToArray(array, 0, 0, block, 4096, 4096, 1024, cudaMemcpyDeviceToDevice));
  CHECK(cudaFree(block));
  block = array_target();
  CHECK(cudaMemcpy2DFromArray(block, 4096, array, 0, 0, 4096, 512, cudaMemcpyDeviceToDevice));
  CHECK(cudaFree(block));
  block = captured_source();
  run(graphOf([=] {
    CHECK(cudaMemcpy2DToArrayAsync(array, 0, 0, block, 4096, 4096, 1024, cudaMemcpyDeviceToDevice, stream));
  }));
  CHECK(cudaFreeArray(array));
  CHECK(cudaFree(block));
}

void graphs() {
  float *block = child_block(), *other = branch_block();
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphCreate(&graph, 0));
  for (float* each : {block, other}) {
    const cudaGraph_t child = graphOf([=] { inChild<<<floats / 256, 256, 0, stream>>>(each); });
    CHECK(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, child));
  }
  run(graph);
  CHECK(cudaFree(block));
  CHECK(cudaFree(other));

  block = loop_block();
  CHECK(cudaMemset(block, 0, sizeof(float)));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaGraphCreate(&graph, 0));
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  CHECK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  inLoop<<<floats / 256, 256, 0, stream>>>(block, loop.conditional.handle);
  CHECK(cudaStreamEndCapture(stream, nullptr));
  run(graph);
  CHECK(cudaFree(block));
}

// Launches pile up behind a function that waits for the host.
void queue() {
  static volatile bool isOpen;
  float* block = queued_block();
  const auto await = [](void*) {
    while (!isOpen) continue;
  };
  CHECK(cudaLaunchHostFunc(stream, await, nullptr));
  for (int launch = 0; launch < 8; launch++) fill<<<floats / 8 / 256, 256, 0, stream>>>(block + launch * (floats / 8));
  isOpen = true;
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaFree(block));
}

// Its marks are read in pieces, and not after every launch.
SITE void large_block() {
  float* block = nullptr;
  CHECK(cudaMalloc(&block, 256 * size));
  for (int part = 0; part < 256; part += 8) fill<<<floats / 256, 256>>>(block + size_t{floats} * part);
  CHECK(cudaFree(block));
}

int main() {
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  float* block = cooperative_block();
  void* arguments[] = {&block};
  CHECK(cudaLaunchCooperativeKernel(together, 16, 256, arguments));
  fill<<<1, 32>>>(block);
  CHECK(cudaFree(block));
  copies();
  queue();
  graphs();

  CHECK(cudaDeviceReset());
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  block = reset_block();
  float* beside = beside_block();
  // The context's first launch is captured, and its second runs while that goes on.
  run(graphOf([=] {
    fill<<<floats / 256, 256, 0, stream>>>(block);
    fill<<<floats / 256, 256, 0, cudaStreamPerThread>>>(beside);
  }));
  CHECK(cudaFree(block));
  CHECK(cudaFree(beside));
  large_block();

  faulty<<<1, 1>>>(faulty_block());
  return cudaDeviceSynchronize() == cudaErrorIllegalAddress ? 3 : 1;
}
