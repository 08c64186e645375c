// Memory that kernels reach without loads and stores. Bulk copies can be patched; textures and tensor copies cannot.
// It needs compute capability 9.0.
#include <cuda.h>

#include "../../cuda/programs/check.h"

constexpr size_t size = 8 * MiB;
constexpr unsigned tileBytes = 1024;

__device__ unsigned sharedAddress(const void* address) { return __cvta_generic_to_shared(address); }

__device__ void expectTile(unsigned barrier) {
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier));
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(tileBytes));
}

__device__ void awaitTile(unsigned barrier) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(barrier));
}

__global__ void bulk(const char* in, char* out) {
  __shared__ alignas(128) char tile[tileBytes];
  __shared__ uint64_t barrier;
  expectTile(sharedAddress(&barrier));
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   sharedAddress(tile)),
               "l"(in + blockIdx.x * tileBytes), "r"(tileBytes), "r"(sharedAddress(&barrier)));
  awaitTile(sharedAddress(&barrier));
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(out + blockIdx.x * tileBytes),
               "r"(sharedAddress(tile)), "r"(tileBytes));
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

__global__ void tensor(const __grid_constant__ CUtensorMap map) {
  __shared__ alignas(128) char tile[tileBytes];
  __shared__ uint64_t barrier;
  expectTile(sharedAddress(&barrier));
  asm volatile(
      "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2}], [%3];" ::"r"(
          sharedAddress(tile)),
      "l"(&map), "r"(blockIdx.x * 256), "r"(sharedAddress(&barrier)));
  awaitTile(sharedAddress(&barrier));
}

__global__ void textured(cudaTextureObject_t in, float* out) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  out[index] = tex1Dfetch<float>(in, static_cast<int>(index));
}

SITE void bulk_source(char** block) { CHECK(cudaMalloc(block, size)); }
SITE void bulk_target(char** block) { CHECK(cudaMalloc(block, size)); }
SITE void tensor_source(char** block) { CHECK(cudaMalloc(block, size)); }
SITE void texture_source(char** block) { CHECK(cudaMalloc(block, size)); }
SITE void texture_target(char** block) { CHECK(cudaMalloc(block, size)); }
SITE void unused_block(char** block) { CHECK(cudaMalloc(block, size)); }

int main() {
  char *in = nullptr, *out = nullptr;
  bulk_source(&in);
  bulk_target(&out);
  bulk<<<size / tileBytes, 1>>>(in, out);
  CHECK(cudaFree(in));
  CHECK(cudaFree(out));

  tensor_source(&in);
  CUtensorMap map;
  const cuuint64_t length = size / sizeof(float), stride = 0;
  const cuuint32_t box = 256, step = 1;
  CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, in, &length, &stride, &box, &step,
                               CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  tensor<<<size / tileBytes, 1>>>(map);
  CHECK(cudaFree(in));

  texture_source(&in);
  texture_target(&out);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {in, cudaCreateChannelDesc<float>(), size};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  textured<<<length / 256, 256>>>(texture, reinterpret_cast<float*>(out));
  CHECK(cudaFree(in));
  CHECK(cudaFree(out));

  unused_block(&in);
  CHECK(cudaFree(in));
}
