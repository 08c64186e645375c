// Graphs made by capture and by hand, with copies and memory of their own, cloned, nested and updated.
#include "check.h"

__global__ void bump(char* data) { data[threadIdx.x] += 1; }

static char *device, *pinned;
static cudaStream_t stream;

SITE void captured_scratch(char** scratch) { CHECK(cudaMallocAsync(scratch, 2 * MiB, stream)); }
SITE void captured_upload(char* target) {
  CHECK(cudaMemcpyAsync(target, pinned, 4096, cudaMemcpyHostToDevice, stream));
}

// Three launches, each of which allocates, uploads, runs a kernel and frees.
SITE void by_capture() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  char* scratch;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  captured_scratch(&scratch);
  captured_upload(scratch);
  bump<<<1, 32, 0, stream>>>(scratch);
  CHECK(cudaFreeAsync(scratch, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  CHECK(cudaGraphDestroy(graph));
  for (int i = 0; i < 3; i++) CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaGraphExecDestroy(executable));
}

// Three launches of one download: from offset 0, then 8192 (set in the executable), then 16384 (by an update).
SITE void by_hand() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphNode_t node;
  cudaGraphExecUpdateResultInfo outcome;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, pinned, device, 1000, cudaMemcpyDeviceToHost));
  CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, node, pinned, device + 8192, 1000, cudaMemcpyDeviceToHost));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaGraphMemcpyNodeSetParams1D(node, pinned, device + 16384, 1000, cudaMemcpyDeviceToHost));
  CHECK(cudaGraphExecUpdate(executable, graph, &outcome));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
}

// One launch of a clone of a graph whose child holds a memset.
SITE void nested_clone() {
  cudaGraph_t child, parent, clone;
  cudaGraphExec_t executable;
  cudaGraphNode_t node;
  cudaMemsetParams fill = {device + 256, 0, 5, 1, 3000, 1};
  CHECK(cudaGraphCreate(&child, 0));
  CHECK(cudaGraphAddMemsetNode(&node, child, nullptr, 0, &fill));
  CHECK(cudaGraphCreate(&parent, 0));
  CHECK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child));
  CHECK(cudaGraphClone(&clone, parent));
  CHECK(cudaGraphInstantiateWithFlags(&executable, clone, 0));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
}

int main() {
  CHECK(cudaMalloc(&device, MiB));
  CHECK(cudaMallocHost(&pinned, MiB));
  CHECK(cudaStreamCreate(&stream));
  by_capture();
  by_hand();
  nested_clone();
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaFree(device));
}
