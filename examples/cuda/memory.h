// Faults of allocating. Each comment starts with the finding.
#pragma once
#include "common.h"

// managed-ping-pong: between kernels, the host updates the boundary of the grid.
static void shared_grid(bool fixed) {
  constexpr size_t rows = 2048, pitch = 4 * KiB;
  char* grid;
  CHECK(cudaMallocManaged(&grid, rows * pitch));
  for (size_t row = 0; row < rows; row++) grid[row * pitch] = grid[row * pitch + 1] = 0;
  for (int step = 0; step < 16; step++) {
    advance<<<rows / 256, 256>>>(grid + 1, pitch);
    if (fixed) {
      advance<<<rows / 256, 256>>>(grid, pitch);
    } else {
      CHECK(cudaDeviceSynchronize());
      for (size_t row = 0; row < rows; row++) grid[row * pitch]++;
    }
  }
  consume<<<1, 256>>>(grid, rows * pitch);
  CHECK(cudaFree(grid));
}

// allocation-churn: each step gets new scratch memory from the driver.
static void fresh_scratch(bool fixed) {
  constexpr int steps = 64;
  char* scratch = nullptr;
  for (int step = 0; step < steps; step++) {
    if (!fixed || step == 0) CHECK(cudaMalloc(&scratch, kChunk));
    CHECK(cudaMemset(scratch, step, kChunk));
    consume<<<1, 256>>>(scratch, kChunk);
    if (!fixed || step == steps - 1) CHECK(cudaFree(scratch));
  }
}

static size_t free_bytes() {
  size_t free = 0, total = 0;
  CHECK(cudaMemGetInfo(&free, &total));
  return free;
}

// fragmentation: every fourth block outlives its neighbours, and keeps their page taken.
static void survivors(bool fixed) {
  constexpr int count = 64;
  constexpr size_t size = 512 * KiB;
  const size_t before = free_bytes();
  char *kept[count], *passing[3 * count], *slab = nullptr, *matrix;
  if (fixed) CHECK(cudaMalloc(&slab, count * size));
  for (int i = 0; i < count; i++) {
    if (fixed) kept[i] = slab + i * size;
    if (!fixed) CHECK(cudaMalloc(&kept[i], size));
    for (int j = 0; j < 3; j++) CHECK(cudaMalloc(&passing[3 * i + j], size));
  }
  for (char* block : passing) CHECK(cudaFree(block));
  CHECK(cudaMalloc(&matrix, 128 * MiB));
  taken_bytes = before - free_bytes();
  CHECK(cudaFree(matrix));
  for (int i = 0; i < (fixed ? 1 : count); i++) CHECK(cudaFree(kept[i]));
}

// leak: nothing frees the buffer.
static void forgotten(bool fixed) {
  const size_t before = free_bytes();
  char* buffer;
  CHECK(cudaMalloc(&buffer, 8 * MiB));
  if (fixed) CHECK(cudaFree(buffer));
  taken_bytes = before - free_bytes();
}

// invalid-copy: the copy takes one element more than the block has, and nobody looks at its result.
static void one_too_many(bool fixed) {
  constexpr size_t count = 1000;
  float* values;
  CHECK(cudaMalloc(&values, count * sizeof(float)));
  cudaMemcpy(values, pinned, (fixed ? count : count + 1) * sizeof(float), cudaMemcpyHostToDevice);
  CHECK(cudaFree(values));
}
