// Only a kernel that the GPU launches reaches the first block. It needs -rdc=true.
#include "../../cuda/programs/check.h"

constexpr size_t size = 8 * MiB;

__global__ void child(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void parent(float* data) { child<<<size / sizeof(float) / 256, 256>>>(data); }

SITE void childs_block(float** block) { CHECK(cudaMalloc(block, size)); }
SITE void unused_block(float** block) { CHECK(cudaMalloc(block, size)); }

int main() {
  float* block = nullptr;
  childs_block(&block);
  parent<<<1, 1>>>(block);
  float first = 0;
  CHECK(cudaMemcpy(&first, block, sizeof first, cudaMemcpyDeviceToHost));
  CHECK(first != 1);
  CHECK(cudaFree(block));
  unused_block(&block);
  CHECK(cudaFree(block));
}
