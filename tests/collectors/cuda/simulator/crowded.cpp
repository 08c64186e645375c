// Uses a simulated card beside another process, and takes one block in no call that the collector can see.
#include "simulator.h"

extern "C" uint64_t ownBytes;
extern "C" uint64_t otherBytes;

namespace {

constexpr uint64_t MiB = 1 << 20;
uint64_t ownChange;
uint64_t otherChange;

void call(const char* name, const void* parameters, uint64_t own, uint64_t other = 0) {
  ownChange = own;
  otherChange = other;
  simulator::call(name, parameters);
}

}  // namespace

int main() {
  otherBytes = 100 * MiB;
  simulator::duringCall = [] {
    ownBytes += ownChange;
    otherBytes += otherChange;
  };
  simulator::start();
  CUcontext context = nullptr;
  const cuDevicePrimaryCtxRetain_params retain{&context, 0};
  call("cuDevicePrimaryCtxRetain", &retain, 300 * MiB);

  ownBytes += 64 * MiB;
  CUdeviceptr address = 0x10000000;
  const cuMemAlloc_v2_params allocation{&address, 3 * MiB};
  call("cuMemAlloc_v2", &allocation, 4 * MiB, 50 * MiB);
  const cuLaunchKernel_params launch{};
  call("cuLaunchKernel", &launch, 20 * MiB);
  call("cuMemFree_v2", &address, -4 * MiB);
}
