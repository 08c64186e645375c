// A graph within a graph within a graph. The innermost is also a child of the outermost, with another source.
#include "check.h"

__global__ void inner(char* data) { data[0] += 1; }
__global__ void middle(char* data) { data[1] += 1; }
__global__ void outer(char* data) { data[2] += 1; }
__global__ void last(char* data) { data[3] += 1; }

static char *device, *pinned;

static cudaGraphNode_t add_kernel(cudaGraph_t graph, void (*kernel)(char*), cudaGraphNode_t after = nullptr) {
  void* arguments[] = {&device};
  const cudaKernelNodeParams parameters = {reinterpret_cast<void*>(kernel), 1, 1, 0, arguments, nullptr};
  cudaGraphNode_t node;
  CHECK(cudaGraphAddKernelNode(&node, graph, &after, after != nullptr, &parameters));
  return node;
}

static cudaGraphNode_t add_child(cudaGraph_t graph, cudaGraph_t child, cudaGraphNode_t after) {
  cudaGraphNode_t node;
  CHECK(cudaGraphAddChildGraphNode(&node, graph, &after, 1, child));
  return node;
}

SITE cudaGraph_t download_from(size_t offset) {
  cudaGraph_t graph;
  cudaGraphNode_t copy;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, pinned, device + offset, 1000, cudaMemcpyDeviceToHost));
  add_kernel(graph, inner, copy);
  return graph;
}

static cudaGraphNode_t copy_within(cudaGraphNode_t child) {
  cudaGraph_t graph;
  cudaGraphNode_t root;
  size_t count = 1;
  CHECK(cudaGraphChildGraphNodeGetGraph(child, &graph));
  CHECK(cudaGraphGetRootNodes(graph, &root, &count));
  return root;
}

// The first download is always from offset 0. The second is from 4096, 8192, 12288 and 16384.
int main() {
  CHECK(cudaMalloc(&device, MiB));
  CHECK(cudaMallocHost(&pinned, MiB));
  cudaGraph_t download = download_from(0), between, whole;
  CHECK(cudaGraphCreate(&between, 0));
  add_child(between, download, add_kernel(between, middle));
  CHECK(cudaGraphCreate(&whole, 0));
  cudaGraphNode_t second = add_child(whole, download, add_child(whole, between, add_kernel(whole, outer)));
  add_kernel(whole, last, second);
  cudaGraphNode_t copy = copy_within(second);
  CHECK(cudaGraphMemcpyNodeSetParams1D(copy, pinned, device + 4096, 1000, cudaMemcpyDeviceToHost));

  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiateWithFlags(&executable, whole, 0));
  CHECK(cudaGraphLaunch(executable, nullptr));

  CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, copy, pinned, device + 8192, 1000, cudaMemcpyDeviceToHost));
  CHECK(cudaGraphLaunch(executable, nullptr));

  cudaGraphExecUpdateResultInfo outcome;
  CHECK(cudaGraphMemcpyNodeSetParams1D(copy, pinned, device + 12288, 1000, cudaMemcpyDeviceToHost));
  CHECK(cudaGraphExecUpdate(executable, whole, &outcome));
  CHECK(cudaGraphLaunch(executable, nullptr));

  CHECK(cudaGraphExecChildGraphNodeSetParams(executable, second, download_from(16384)));
  CHECK(cudaGraphLaunch(executable, nullptr));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaFree(device));
}
