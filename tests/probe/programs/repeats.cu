// Asks for one kernel and launches it thousands of times, as cuBLAS does, and then takes blocks in turn. The first four
// stay, and each of the others is freed before the next.
#include <cuda.h>

#include "../../collectors/cuda/programs/check.h"

__global__ void idle() {}

SITE void repeatKernel() {
  cudaKernel_t kernel = nullptr;
  CHECK(cudaGetKernel(&kernel, idle));
  for (int i = 0; i < 5000; i++) {
    CUfunction function = nullptr;
    CHECK(cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(kernel)));
    if (i % 499 == 0) idle<<<1, 1>>>();
  }
}

SITE void takeInTurn() {
  for (int i = 0; i < 20; i++) {
    void* block = nullptr;
    CHECK(cudaMalloc(&block, 256 * MiB));
    CHECK(cudaMemset(block, 0, MiB));
    if (i >= 4) CHECK(cudaFree(block));
  }
}

int main() {
  CHECK(cudaFree(nullptr));
  repeatKernel();
  takeInTurn();
  CHECK(cudaDeviceSynchronize());
}
