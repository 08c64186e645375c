// Kernels that are written well, on blocks that are no larger and live no longer than they must.
#include "../../cuda/programs/check.h"

constexpr unsigned side = 4096;
constexpr unsigned count = side * side;
constexpr unsigned oddSide = side - 1;

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define ROW (blockIdx.y * blockDim.y + threadIdx.y)
#define BLOCK(name, type, length)                         \
  SITE type* name##_block() {                             \
    type* block = nullptr;                                \
    CHECK(cudaMalloc(&block, (length) * sizeof(type)));   \
    CHECK(cudaMemset(block, 0, (length) * sizeof(type))); \
    return block;                                         \
  }

using Byte = unsigned char;

// Each warp's 32 bytes lie in two sectors.
__global__ void shift(const Byte* in, Byte* out) { out[INDEX] = in[INDEX + 1]; }

// Each warp reaches 16 bytes of two rows.
__global__ void blur(const Byte* in, Byte* out) {
  if (INDEX == 0 || ROW == 0 || INDEX >= oddSide - 1 || ROW >= oddSide - 1) return;
  const unsigned at = ROW * oddSide + INDEX;
  out[at] = (in[at - 1] + in[at + 1] + in[at - oddSide] + in[at + oddSide]) / 4;
}

// The table stays in the nearest cache.
__global__ void lookUp(const float* table, float* out) { out[INDEX] = table[INDEX * 2654435761U >> 22]; }

__global__ void transpose(const float* in, float* out) {
  __shared__ float tile[32][33];
  tile[threadIdx.y][threadIdx.x] = in[ROW * side + INDEX];
  __syncthreads();
  out[(blockIdx.x * 32 + threadIdx.y) * side + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void sumWarps(const float* in, float* sums) {
  float sum = in[INDEX];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) sums[INDEX / 32] = sum;
}

BLOCK(shifted, Byte, count + 1)
BLOCK(bytes, Byte, count)
BLOCK(image, Byte, oddSide* oddSide)
BLOCK(blurred, Byte, oddSide* oddSide)
BLOCK(table, float, 1024)
BLOCK(values, float, count)
BLOCK(matrix, float, count)
BLOCK(flipped, float, count)
BLOCK(terms, float, count)
BLOCK(sums, float, count / 32)

template <class T>
void run(void (*kernel)(const T*, T*), dim3 grid, dim3 threads, T* in, T* out) {
  kernel<<<grid, threads>>>(in, out);
  CHECK(cudaGetLastError());
  CHECK(cudaFree(in));
  CHECK(cudaFree(out));
}

int main() {
  run(shift, count / 256, 256, shifted_block(), bytes_block());
  run(blur, {side / 16, side / 16}, {16, 16}, image_block(), blurred_block());
  run(lookUp, count / 256, 256, table_block(), values_block());
  run(transpose, {side / 32, side / 32}, {32, 32}, matrix_block(), flipped_block());
  run(sumWarps, count / 256, 256, terms_block(), sums_block());
}
