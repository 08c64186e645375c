// One kernel and one block for each way of reaching memory. Each block holds 2^20 floats.
#include <cuda_pipeline.h>

#include "../../cuda/programs/check.h"

constexpr unsigned floats = 1 << 20;

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define BLOCK(name)                                    \
  SITE float* name##_block() {                         \
    float* block = nullptr;                            \
    CHECK(cudaMalloc(&block, floats * sizeof(float))); \
    return block;                                      \
  }

__global__ void vectors(float4* data) { data[INDEX] = make_float4(1, 2, 3, 4); }
__global__ void atomics(float* data) { atomicAdd(data + INDEX, 1); }
__global__ void partial(float* data) {
  if (threadIdx.x % 32 < 8) data[INDEX] = 1;
}
__global__ void broadcast(const float* in, float* out) { out[INDEX] = in[INDEX / 32]; }
__global__ void scattered(float* data) { data[INDEX * INDEX * 40503U * 2 % floats ^ INDEX * 2654435761U >> 12] = 1; }
__global__ void columns(float* data) { data[INDEX % 1024 * 1024 + INDEX / 1024] = 1; }
__global__ void stencil(const float* in, float* out) {
  if (INDEX > 0 && INDEX < floats - 1) out[INDEX] = in[INDEX - 1] + in[INDEX] + in[INDEX + 1];
}
__global__ void halves(float* low, float* high) { (threadIdx.x % 32 < 16 ? low : high)[INDEX] = 1; }
__global__ void staged(const float4* in, float* out) {
  __shared__ float4 tile[256];
  __pipeline_memcpy_async(tile + threadIdx.x, in + INDEX, sizeof(float4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[INDEX] = tile[threadIdx.x].x;
}
__device__ __noinline__ void storeAnywhere(float* address) { *address = 1; }
__global__ void generic(float* data) {
  __shared__ float tile[1024];
  storeAnywhere(tile + threadIdx.x);
  storeAnywhere(data + INDEX);
}

BLOCK(vectors)
BLOCK(atomics)
BLOCK(partial)
BLOCK(broadcast)
BLOCK(scattered)
BLOCK(columns)
BLOCK(stencil)
BLOCK(low)
BLOCK(high)
BLOCK(staged)
BLOCK(generic)
BLOCK(output)

int main() {
  constexpr unsigned blocks = floats / 256;
  float* output = output_block();
  vectors<<<blocks / 4, 256>>>(reinterpret_cast<float4*>(vectors_block()));
  atomics<<<blocks, 256>>>(atomics_block());
  partial<<<blocks, 256>>>(partial_block());
  broadcast<<<blocks, 256>>>(broadcast_block(), output);
  scattered<<<blocks, 256>>>(scattered_block());
  columns<<<blocks, 256>>>(columns_block());
  stencil<<<blocks, 256>>>(stencil_block(), output);
  halves<<<blocks, 256>>>(low_block(), high_block());
  staged<<<blocks / 4, 256>>>(reinterpret_cast<float4*>(staged_block()), output);
  generic<<<blocks / 4, 1024>>>(generic_block());
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
}
