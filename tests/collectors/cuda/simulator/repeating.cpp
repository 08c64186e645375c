// Launches one kernel many times on a simulated card, then a second one, and then takes three blocks in turn.
#include "simulator.h"

extern "C" uint64_t ownBytes;

namespace {

constexpr uint64_t MiB = 1 << 20;
uint64_t change;

void call(const char* name, const void* parameters, uint64_t bytes) {
  change = bytes;
  simulator::call(name, parameters);
}

void launch(uintptr_t kernel, int times, uint64_t bytesOfEach) {
  const cuLaunchKernel_params parameters{reinterpret_cast<CUfunction>(kernel)};
  for (int i = 0; i < times; i++) call("cuLaunchKernel", &parameters, bytesOfEach);
}

}  // namespace

int main() {
  simulator::duringCall = [] { ownBytes += change; };
  simulator::start();
  CUcontext context = nullptr;
  const cuDevicePrimaryCtxRetain_params retain{&context, 0};
  call("cuDevicePrimaryCtxRetain", &retain, 300 * MiB);

  launch(1, 1, 20 * MiB);
  launch(1, 5000, 0);
  launch(2, 1, 8 * MiB);

  CUdeviceptr address = 0x10000000;
  const cuMemAlloc_v2_params allocation{&address, 2 * MiB};
  for (int i = 0; i < 3; i++) {
    call("cuMemAlloc_v2", &allocation, 2 * MiB);
    call("cuMemFree_v2", &address, -2 * MiB);
  }
}
