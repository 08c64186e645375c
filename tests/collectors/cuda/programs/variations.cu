// variations NAME...: other forms of the planted faults, and sound code that resembles them.
#include <thrust/device_vector.h>

#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

constexpr size_t KiB = 1024, kBytes = 64 * MiB;
constexpr auto kUp = cudaMemcpyHostToDevice, kDown = cudaMemcpyDeviceToHost, kAcross = cudaMemcpyDeviceToDevice;
static char *device, *other, *pinned, *pageable;
static cudaStream_t streams[2];
__constant__ char coefficients[32 * KiB];

__global__ void change(char* data, long long cycles = 0) {
  const long long start = clock64();
  data[blockIdx.x * blockDim.x + threadIdx.x] += 1 + coefficients[0];
  while (clock64() - start < cycles) continue;
}

static void run(char* data, cudaStream_t stream = nullptr, long long cycles = 0) {
  change<<<1, 256, 0, stream>>>(data, cycles);
}

SITE void tiny_downloads() {
  for (int i = 0; i < 500; i++) CHECK(cudaMemcpy(pageable + i * 64, device + i * 64, 64, kDown));
}

SITE void tiny_async() {
  for (int i = 0; i < 500; i++) CHECK(cudaMemcpyAsync(device + i * KiB, pinned + i * KiB, KiB, kUp, streams[0]));
  run(device, streams[0]);
}

SITE void tiny_between_kernels() {
  for (int i = 0; i < 500; i++) {
    CHECK(cudaMemcpy(device, &i, sizeof i, kUp));
    run(device);
  }
}

SITE void tiny_fields() {
  for (int i = 0; i < 500; i++) CHECK(cudaMemcpy(device + i * 512, &i, sizeof i, kUp));
  run(device);
}

SITE void tiny_elements() {
  thrust::device_vector<int> values(500);
  for (int i = 0; i < 500; i++) values[i] = i;
  run(device);
}

SITE void same_table() {
  for (int i = 0; i < 6; i++) {
    CHECK(cudaMemcpy(device, pageable, 4 * MiB, kUp));
    run(other);
  }
}

SITE void same_async() {
  for (int i = 0; i < 6; i++) {
    CHECK(cudaMemcpyAsync(device + MiB, pinned, 16 * MiB, kUp, streams[0]));
    run(other, streams[0]);
  }
}

SITE void same_symbol() {
  for (int i = 0; i < 100; i++) {
    CHECK(cudaMemcpyToSymbol(coefficients, pageable, sizeof coefficients));
    run(device);
  }
}

SITE void same_without_kernels() {
  for (int i = 0; i < 5; i++) CHECK(cudaMemcpy(device, pinned, 8 * MiB, kUp));
  run(device);
}

SITE void pageable_downloads() {
  for (int i = 0; i < 3; i++) {
    run(device, streams[0]);
    CHECK(cudaMemcpyAsync(pageable, device, 32 * MiB, kDown, streams[0]));
    CHECK(cudaStreamSynchronize(streams[0]));
  }
}

SITE void pageable_chunks() {
  for (int i = 0; i < 8; i++) {
    CHECK(cudaMemcpyAsync(device + i * MiB, pageable + i * MiB, MiB, kUp, streams[i % 2]));
    run(device + i * MiB, streams[i % 2]);
  }
}

SITE void trip_in_loop() {
  for (int i = 0; i < 4; i++) {
    run(device);
    CHECK(cudaMemcpy(pageable, device, 4 * MiB, kDown));
    CHECK(cudaMemcpy(device, pageable, 4 * MiB, kUp));
  }
  run(device);
}

SITE void trip_by_another_buffer() {
  run(device);
  CHECK(cudaMemcpy(pinned, device, 8 * MiB, kDown));
  memcpy(pageable, pinned, 8 * MiB);
  CHECK(cudaMemcpy(other, pageable, 8 * MiB, kUp));
  run(other);
}

SITE void erased_by_halves() {
  CHECK(cudaMemcpy(device, pinned, 16 * MiB, kUp));
  CHECK(cudaMemset(device, 0, 8 * MiB));
  CHECK(cudaMemset(device + 8 * MiB, 1, 8 * MiB));
  run(device);
}

SITE void erased_in_stream() {
  CHECK(cudaMemcpyAsync(device, pinned, 16 * MiB, kUp, streams[0]));
  CHECK(cudaMemcpyAsync(device, other, 32 * MiB, kAcross, streams[0]));
  run(device, streams[0]);
}

SITE void erased_chunks() {
  for (int i = 0; i < 4; i++) CHECK(cudaMemcpy(device + i * 4 * MiB, pinned + i * 4 * MiB, 4 * MiB, kUp));
  CHECK(cudaMemset(device, 0, 16 * MiB));
  run(device);
}

SITE void in_turns() {
  for (int i = 0; i < 8; i++) {
    CHECK(cudaMemcpy(device, pinned + i * 8 * MiB, 8 * MiB, kUp));
    run(device, nullptr, 1'000'000);
  }
}

SITE void column() {
  for (int i = 0; i < 4; i++) {
    run(device);
    CHECK(cudaMemcpy2D(pinned, 4, device, 512, 4, 128 * KiB, kDown));
  }
}

SITE void past_the_end() {
  char* small;
  CHECK(cudaMalloc(&small, 1000));
  cudaMemcpy(small, pinned, 1024, kUp);
  cudaMemcpy(pageable, small, 4 * MiB, kDown);
  cudaGetLastError();
  CHECK(cudaFree(small));
}

SITE void after_free() {
  char *kept, *gone;
  CHECK(cudaMalloc(&kept, 4 * KiB));
  CHECK(cudaMalloc(&gone, 4 * KiB));
  CHECK(cudaFree(gone));
  cudaMemcpy(gone, pinned, 4 * KiB, kUp);
  cudaGetLastError();
  CHECK(cudaFree(kept));
}

SITE void scratch_each_round() {
  for (int i = 0; i < 100; i++) {
    char* scratch;
    CHECK(cudaMalloc(&scratch, 4 * MiB));
    run(scratch);
    CHECK(cudaFree(scratch));
  }
}

SITE void small_scratch() {
  char* kept;
  CHECK(cudaMalloc(&kept, KiB));
  for (int i = 0; i < 200; i++) {
    char* scratch;
    CHECK(cudaMalloc(&scratch, 64 * KiB));
    run(scratch);
    CHECK(cudaFree(scratch));
  }
  CHECK(cudaFree(kept));
}

SITE void vector_each_round() {
  for (int i = 0; i < 50; i++) {
    thrust::device_vector<char> scratch(4 * MiB);
    run(thrust::raw_pointer_cast(scratch.data()));
  }
}

SITE void shared_counter() {
  char* counter;
  CHECK(cudaMallocManaged(&counter, 4 * KiB));
  for (int i = 0; i < 50; i++) {
    counter[0]++;
    run(counter);
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaFree(counter));
}

SITE void three_rounds() {
  char* field;
  CHECK(cudaMallocManaged(&field, 2 * MiB));
  for (int i = 0; i < 3; i++) {
    memset(field, i, 2 * MiB);
    change<<<8192, 256>>>(field);
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaFree(field));
}

SITE void lost_each_round() {
  for (int i = 0; i < 20; i++) {
    char* lost;
    CHECK(cudaMalloc(&lost, 16 * KiB));
    run(lost);
  }
}

SITE void lost_vector() { run(thrust::raw_pointer_cast((new thrust::device_vector<char>(32 * MiB))->data())); }

SITE void until_refused() {
  std::vector<char*> blocks(3);
  for (auto& block : blocks) CHECK(cudaMalloc(&block, 256 * MiB));
  char* never;
  CHECK(cudaMalloc(&never, 400 * KiB * MiB));
}

// All below are sound.

SITE void add_once() {
  CHECK(cudaMemcpy(device, pageable, 32 * MiB, kUp));
  CHECK(cudaMemcpy(other, pageable, 32 * MiB, kUp));
  run(device);
  CHECK(cudaMemcpy(pageable, device, 32 * MiB, kDown));
}

SITE void upload(char* target, const char* source) { CHECK(cudaMemcpy(target, source, 16 * MiB, kUp)); }

SITE void inputs_from_one_buffer() {
  for (int i = 0; i < 4; i++) {
    memset(pinned, i, 16 * MiB);
    upload(device + i * 16 * MiB, pinned);
  }
  run(device);
}

SITE void pipeline() {
  for (int i = 0; i < 16; i++) {
    char* chunk = i % 2 == 0 ? device : other;
    CHECK(cudaMemcpyAsync(chunk, pinned + i * 4 * MiB, 4 * MiB, kUp, streams[i % 2]));
    run(chunk, streams[i % 2], 200'000);
    CHECK(cudaMemcpyAsync(pinned + i * 4 * MiB, chunk, 4 * MiB, kDown, streams[i % 2]));
  }
}

SITE void read_before_erased() {
  CHECK(cudaMemcpy(device, pinned, 16 * MiB, kUp));
  CHECK(cudaMemcpy(other, device + 8 * MiB, 8 * MiB, kAcross));
  CHECK(cudaMemset(device, 0, 16 * MiB));
  run(other);
  CHECK(cudaMemcpy(device, pinned + 16 * MiB, 16 * MiB, kUp));
  CHECK(cudaMemset(device, 0, 8 * MiB));
  run(device);
}

SITE void edited_on_host() {
  for (int i = 0; i < 3; i++) {
    run(device);
    CHECK(cudaMemcpy(pinned, device, 8 * MiB, kDown));
    pinned[5 * MiB]++;
    CHECK(cudaMemcpy(device, pinned, 8 * MiB, kUp));
  }
  run(device);
}

SITE void restored_after_memset() {
  for (int i = 0; i < 3; i++) {
    CHECK(cudaMemcpy(device, pinned, 8 * MiB, kUp));
    run(device);
    CHECK(cudaMemset(device + MiB, 0, MiB));
    run(device);
  }
}

SITE void fresh_block() {
  for (int i = 0; i < 3; i++) {
    char* block;
    CHECK(cudaMalloc(&block, 8 * MiB));
    CHECK(cudaMemcpy(block, pinned, 8 * MiB, kUp));
    run(block);
    CHECK(cudaFree(block));
  }
}

SITE void until_converged() {
  for (int i = 0; i < 300; i++) {
    run(device, nullptr, 400'000);
    CHECK(cudaMemcpy(pinned, device, 4, kDown));
  }
}

SITE void image() {
  char* rows;
  size_t pitch;
  CHECK(cudaMallocPitch(&rows, &pitch, 4000, 4000));
  for (int i = 0; i < 3; i++) {
    CHECK(cudaMemcpy2DAsync(rows, pitch, pinned + i * 16 * MiB, 4000, 4000, 4000, kUp, streams[0]));
    run(rows, streams[0]);
  }
  CHECK(cudaFree(rows));
}

SITE void managed_once() {
  char* field;
  CHECK(cudaMallocManaged(&field, 16 * MiB));
  memset(field, 1, 16 * MiB);
  for (int i = 0; i < 10; i++) change<<<65536, 256>>>(field);
  CHECK(cudaDeviceSynchronize());
  memcpy(pageable, field, 16 * MiB);
  CHECK(cudaFree(field));
}

SITE void managed_prefetched() {
  char* field;
  CHECK(cudaMallocManaged(&field, 8 * MiB));
  for (int i = 0; i < 5; i++) {
    memset(field, i, 8 * MiB);
    CHECK(cudaMemPrefetchAsync(field, 8 * MiB, {cudaMemLocationTypeDevice, 0}, 0, streams[0]));
    change<<<32768, 256, 0, streams[0]>>>(field);
    CHECK(cudaMemPrefetchAsync(field, 8 * MiB, {cudaMemLocationTypeHost, 0}, 0, streams[0]));
    CHECK(cudaStreamSynchronize(streams[0]));
  }
  CHECK(cudaFree(field));
}

SITE void pooled_scratch() {
  for (int i = 0; i < 200; i++) {
    char* scratch;
    CHECK(cudaMallocAsync(&scratch, 4 * MiB, streams[0]));
    run(scratch, streams[0]);
    CHECK(cudaFreeAsync(scratch, streams[0]));
  }
}

SITE void two_threads() {
  const auto work = [](char* chunk, char* input, cudaStream_t stream) {
    for (int i = 0; i < 8; i++) {
      CHECK(cudaMemcpyAsync(chunk, input + i * 4 * MiB, 4 * MiB, kUp, stream));
      run(chunk, stream);
    }
  };
  std::thread first(work, device, pinned, streams[0]), second(work, other, pinned + 32 * MiB, streams[1]);
  first.join();
  second.join();
}

#define NAMED(function) \
  { #function, function }
static const std::pair<std::string, void (*)()> variations[] = {
    // clang-format off
    NAMED(tiny_downloads), NAMED(tiny_async), NAMED(tiny_between_kernels), NAMED(tiny_fields), NAMED(tiny_elements),
    NAMED(same_table), NAMED(same_async), NAMED(same_symbol), NAMED(same_without_kernels), NAMED(pageable_downloads),
    NAMED(pageable_chunks), NAMED(trip_in_loop), NAMED(trip_by_another_buffer), NAMED(erased_by_halves),
    NAMED(erased_in_stream), NAMED(erased_chunks), NAMED(in_turns), NAMED(column), NAMED(past_the_end),
    NAMED(after_free), NAMED(scratch_each_round), NAMED(small_scratch), NAMED(vector_each_round), NAMED(shared_counter),
    NAMED(three_rounds), NAMED(lost_each_round), NAMED(lost_vector), NAMED(until_refused), NAMED(add_once),
    NAMED(inputs_from_one_buffer), NAMED(pipeline), NAMED(read_before_erased), NAMED(edited_on_host),
    NAMED(restored_after_memset), NAMED(fresh_block), NAMED(until_converged), NAMED(image), NAMED(managed_once),
    NAMED(managed_prefetched), NAMED(pooled_scratch), NAMED(two_threads),
    // clang-format on
};

int main(int argc, char** argv) {
  CHECK(cudaMalloc(&device, kBytes));
  CHECK(cudaMalloc(&other, kBytes));
  CHECK(cudaMallocHost(&pinned, kBytes));
  std::vector<char> input(kBytes);
  pageable = input.data();
  for (size_t i = 0; i < kBytes; i++) pinned[i] = pageable[i] = static_cast<char>(i % 241);
  for (auto& stream : streams) CHECK(cudaStreamCreate(&stream));
  for (int i = 1; i < argc; i++) {
    for (const auto& [name, function] : variations) {
      if (name == argv[i]) function();
    }
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaFree(other));
  CHECK(cudaFree(device));
}
