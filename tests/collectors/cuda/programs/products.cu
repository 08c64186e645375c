// Three matrix products in a program whose very first call is cuBLAS's. Link with -lcublas.
#include <cublas_v2.h>

#include "check.h"

int main() {
  constexpr int kSize = 64;
  static float host[kSize * kSize];
  for (float& value : host) value = 1;
  const float one = 1, zero = 0;
  float *factor, *product;
  cublasHandle_t handle;
  CHECK(cublasCreate(&handle));
  CHECK(cudaMalloc(&factor, sizeof host));
  CHECK(cudaMalloc(&product, sizeof host));
  CHECK(cublasSetMatrix(kSize, kSize, sizeof(float), host, kSize, factor, kSize));
  for (int i = 0; i < 3; i++) {
    CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSize, kSize, kSize, &one, factor, kSize, factor, kSize, &zero,
                      product, kSize));
  }
  CHECK(cudaMemcpy(host, product, sizeof host, cudaMemcpyDeviceToHost));
  printf("%g\n", host[5]);
  CHECK(cublasDestroy(handle));
}
