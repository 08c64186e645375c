// The buffers and kernels that the faults share.
#pragma once
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                                  \
  do {                                                                               \
    if (cudaError_t error = (call)) {                                                \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(error)); \
      exit(1);                                                                       \
    }                                                                                \
  } while (0)

constexpr size_t KiB = 1024, MiB = 1024 * KiB;
constexpr size_t kDeviceBytes = 256 * MiB, kHostBytes = 64 * MiB, kChunk = 16 * MiB;

static char *device, *pinned, *pageable;
static cudaStream_t streams[2];
// What a fault took of the GPU's memory, where that is its cost.
static size_t taken_bytes;
__device__ unsigned checksum;

__global__ void reset(char* data, size_t bytes) {
  const size_t first = blockIdx.x * blockDim.x + threadIdx.x;
  for (size_t i = first; i < bytes; i += gridDim.x * blockDim.x) data[i] = static_cast<char>(i % 251);
  if (first == 0) checksum = 0;
}

// Reads a sample of the bytes, and then stays busy for some cycles as a real kernel would.
__global__ void consume(const char* data, size_t bytes, long long cycles = 0) {
  const long long start = clock64();
  atomicAdd(&checksum, data[threadIdx.x * (bytes / blockDim.x)] * (threadIdx.x + 1));
  while (clock64() - start < cycles) continue;
}

// Changes the first byte of each row.
__global__ void advance(char* data, size_t pitch) { data[(blockIdx.x * blockDim.x + threadIdx.x) * pitch]++; }

__global__ void pack(float* packed, const char* rows, size_t pitch) {
  const size_t row = blockIdx.x * blockDim.x + threadIdx.x;
  packed[row] = *reinterpret_cast<const float*>(rows + row * pitch);
}

static void set_up() {
  CHECK(cudaMalloc(&device, kDeviceBytes));
  CHECK(cudaMallocHost(&pinned, 2 * kHostBytes));
  pageable = static_cast<char*>(malloc(kHostBytes));
  if (pageable == nullptr) exit(1);
  // The first half of `pinned` is input, the same as `pageable`. The second half takes downloads.
  for (size_t i = 0; i < kHostBytes; i++) pinned[i] = pageable[i] = static_cast<char>(i % 241);
  for (auto& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  // A kernel's first launch loads it, which no fault should be timed with.
  consume<<<1, 256>>>(device, MiB);
  advance<<<1, 256>>>(device, 1);
  pack<<<1, 256>>>(reinterpret_cast<float*>(device), device + MiB, 4);
}

static void tear_down() {
  for (auto& stream : streams) CHECK(cudaStreamDestroy(stream));
  free(pageable);
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaFree(device));
}

// One of four different chunks of input.
static const char* chunk(const char* input, int round) { return input + round % 4 * kChunk; }
static char* results() { return pinned + kHostBytes; }
