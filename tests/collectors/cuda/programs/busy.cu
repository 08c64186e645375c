// Keeps the GPU busy with kernels of 50 ms, never idle, and dies by SIGKILL when 30 have finished.
// busy queued: all 200 are launched at the start, instead of three ahead.
#include <csignal>

#include "check.h"

__global__ void spin() {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
  while (now - start < 50'000'000);
}

static void far_ahead() {
  cudaEvent_t done;
  CHECK(cudaEventCreate(&done));
  for (int i = 1; i <= 200; i++) {
    spin<<<1, 1>>>();
    if (i == 30) CHECK(cudaEventRecord(done));
  }
  CHECK(cudaEventSynchronize(done));
}

static void just_ahead() {
  constexpr int kAhead = 3;
  cudaEvent_t done[kAhead];
  for (auto& event : done) CHECK(cudaEventCreate(&event));
  for (int i = 0; i < 30 + kAhead - 1; i++) {
    spin<<<1, 1>>>();
    CHECK(cudaEventRecord(done[i % kAhead]));
    CHECK(cudaEventSynchronize(done[(i + 1) % kAhead]));
  }
}

int main(int argc, char**) {
  argc > 1 ? far_ahead() : just_ahead();
  raise(SIGKILL);
}
