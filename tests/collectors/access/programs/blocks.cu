// What kernels really touch. Four blocks of 64 MiB.
//
//   block from     kernel   bytes asked / bytes moved in 32-byte sectors   share touched
//   dense_block    dense    100%                                           100%
//   strided_block  strided  12.5%                                          every sector
//   roomy_block    dense    100%                                           the first 25%
//   unused_block   none                                                    0%
#include "../../cuda/programs/check.h"

constexpr size_t size = 64 * MiB;
constexpr unsigned floats = size / sizeof(float);

__global__ void dense(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void strided(float* data) { data[(blockIdx.x * blockDim.x + threadIdx.x) * 8] += 1; }

SITE void dense_block(float** block) { CHECK(cudaMalloc(block, size)); }
SITE void strided_block(float** block) { CHECK(cudaMalloc(block, size)); }
SITE void roomy_block(float** block) { CHECK(cudaMalloc(block, size)); }
SITE void unused_block(float** block) { CHECK(cudaMalloc(block, size)); }

int main() {
  float* blocks[4];
  dense_block(&blocks[0]);
  strided_block(&blocks[1]);
  roomy_block(&blocks[2]);
  unused_block(&blocks[3]);
  dense<<<floats / 256, 256>>>(blocks[0]);
  strided<<<floats / 8 / 256, 256>>>(blocks[1]);
  dense<<<floats / 4 / 256, 256>>>(blocks[2]);
  for (float* block : blocks) CHECK(cudaFree(block));
}
