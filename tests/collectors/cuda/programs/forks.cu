// One child is forked before CUDA starts, and uses it: 2 kernels. Another is forked after, and only exits.
// The parent runs 3 kernels.
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

__global__ void nothing() {}

SITE void work(int kernels) {
  void* block;
  CHECK(cudaMalloc(&block, kernels * MiB));
  for (int i = 0; i < kernels; i++) nothing<<<1, 1>>>();
  CHECK(cudaFree(block));
}

static void in_child(int kernels) {
  const pid_t child = fork();
  if (child == 0) {
    nvtxRangePushA("child");
    if (kernels > 0) work(kernels);
    nvtxRangePop();
    if (kernels > 0) _exit(0);  // As Python's multiprocessing does.
    exit(0);
  }
  int ending;
  CHECK(waitpid(child, &ending, 0) != child || ending != 0);
}

int main() {
  nvtxRangePushA("parent");
  in_child(2);
  work(3);
  in_child(0);
  nvtxRangePop();
}
