// Faults of copying. Each comment starts with the finding.
#pragma once
#include "common.h"

// small-copies: an array goes up record by record.
static void small_copies(bool fixed) {
  constexpr size_t records = 4096, size = 256;
  if (fixed) {
    CHECK(cudaMemcpy(device, pinned, records * size, cudaMemcpyHostToDevice));
  } else {
    for (size_t at = 0; at < records * size; at += size) {
      CHECK(cudaMemcpy(device + at, pinned + at, size, cudaMemcpyHostToDevice));
    }
  }
  consume<<<1, 256>>>(device, records * size);
}

// strided-copies: an image goes into a pitched buffer one row at a time.
static void row_by_row(bool fixed) {
  constexpr size_t rows = 2048, width = 3 * KiB, pitch = 4 * KiB;
  if (fixed) {
    CHECK(cudaMemcpy2D(device, pitch, pinned, width, width, rows, cudaMemcpyHostToDevice));
  } else {
    for (size_t row = 0; row < rows; row++) {
      CHECK(cudaMemcpy(device + row * pitch, pinned + row * width, width, cudaMemcpyHostToDevice));
    }
  }
  consume<<<1, 256>>>(device, rows * pitch);
}

// strided-copies: one float of each particle comes down by a 2D copy.
static void narrow_column(bool fixed) {
  constexpr size_t particles = 512 * KiB, size = 256;
  char* packed = device + particles * size;
  for (int step = 0; step < 16; step++) {
    advance<<<particles / 256, 256>>>(device, size);
    if (fixed) {
      pack<<<particles / 256, 256>>>(reinterpret_cast<float*>(packed), device, size);
      CHECK(cudaMemcpy(results(), packed, particles * sizeof(float), cudaMemcpyDeviceToHost));
    } else {
      CHECK(cudaMemcpy2D(results(), sizeof(float), device, size, sizeof(float), particles, cudaMemcpyDeviceToHost));
    }
  }
  consume<<<1, 256>>>(results(), particles * sizeof(float));
}

// pageable-async: the input is in memory from malloc, so the call cannot return at once.
static void pageable_async(bool fixed) {
  const char* input = fixed ? pinned : pageable;
  for (int round = 0; round < 16; round++) {
    CHECK(cudaMemcpyAsync(device, chunk(input, round), kChunk, cudaMemcpyHostToDevice, streams[0]));
    consume<<<1, 256, 0, streams[0]>>>(device, kChunk);
  }
}

// pageable-copies: the same with the blocking call.
static void pageable_sync(bool fixed) {
  const char* input = fixed ? pinned : pageable;
  for (int round = 0; round < 16; round++) {
    CHECK(cudaMemcpy(device, chunk(input, round), kChunk, cudaMemcpyHostToDevice));
    consume<<<1, 256>>>(device, kChunk);
  }
}

// blocking-copies: copies and kernels take turns, though the rounds are independent.
static void taking_turns(bool fixed) {
  constexpr long long cycles = 1'000'000;
  for (int round = 0; round < 64; round++) {
    if (fixed) {
      char* buffer = device + round % 2 * kChunk;
      CHECK(cudaMemcpyAsync(buffer, chunk(pinned, round + 1), kChunk, cudaMemcpyHostToDevice, streams[round % 2]));
      consume<<<1, 256, 0, streams[round % 2]>>>(buffer, kChunk, cycles);
    } else {
      CHECK(cudaMemcpy(device, chunk(pinned, round + 1), kChunk, cudaMemcpyHostToDevice));
      consume<<<1, 256>>>(device, kChunk, cycles);
    }
  }
}

// unaligned-copy: a snapshot is put straight behind a header of one byte.
static void odd_offset(bool fixed) {
  constexpr size_t size = 64 * MiB;
  char *backup = device + size, *snapshot = device + 2 * size + (fixed ? 256 : 1);
  for (int step = 0; step < 128; step++) {
    CHECK(cudaMemcpyAsync(backup, device, size, cudaMemcpyDeviceToDevice, streams[0]));
    CHECK(cudaMemcpyAsync(snapshot, backup, size, cudaMemcpyDeviceToDevice, streams[0]));
    consume<<<1, 256, 0, streams[0]>>>(snapshot, size);
  }
}

// dead-copy: the accumulators are uploaded, and then cleared.
static void overwritten(bool fixed) {
  for (int round = 0; round < 48; round++) {
    if (!fixed) CHECK(cudaMemcpy(device, chunk(pinned, round + 1), kChunk, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(device, 1, kChunk));
    consume<<<1, 256>>>(device, kChunk);
  }
}

// redundant-copy: a constant table goes up before every kernel.
static void same_table(bool fixed) {
  for (int round = 0; round < 48; round++) {
    if (!fixed || round == 0) CHECK(cudaMemcpy(device, pinned, kChunk, cudaMemcpyHostToDevice));
    consume<<<1, 256>>>(device, kChunk);
  }
}

// round-trip: the host only looks at the state, and still sends it back.
static void there_and_back(bool fixed) {
  for (int step = 0; step < 48; step++) {
    advance<<<1, 256>>>(device, kChunk / 256);
    CHECK(cudaMemcpy(results(), device, kChunk, cudaMemcpyDeviceToHost));
    if (!fixed) CHECK(cudaMemcpy(device, results(), kChunk, cudaMemcpyHostToDevice));
  }
  consume<<<1, 256>>>(device, kChunk);
}
