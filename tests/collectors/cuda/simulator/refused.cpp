// Makes calls on a simulated card of 80 GiB that fail for lack of memory. The argument says which.
#include <string>

#include "simulator.h"

extern "C" uint64_t ownBytes;
extern "C" uint64_t otherBytes;

namespace {

constexpr uint64_t MiB = 1 << 20;
constexpr uint64_t GiB = 1 << 30;
uint64_t ownChange;
uint64_t otherChange;

void call(const char* name, const void* parameters, CUresult result, uint64_t own = 0, uint64_t other = 0) {
  ownChange = own;
  otherChange = other;
  simulator::call(name, parameters, 0, result);
}

}  // namespace

__attribute__((noipa)) void makeContext(CUresult result, uint64_t own, uint64_t other = 0) {
  CUcontext context = nullptr;
  const cuDevicePrimaryCtxRetain_params retain{&context, 0};
  call("cuDevicePrimaryCtxRetain", &retain, result, own, other);
}

__attribute__((noipa)) void allocate(uint64_t bytes, CUresult result) {
  CUdeviceptr address = 0x10000000;
  const cuMemAlloc_v2_params allocation{&address, bytes};
  call("cuMemAlloc_v2", &allocation, result, result == CUDA_SUCCESS ? bytes : 0);
}

__attribute__((noipa)) void launch(CUresult result) {
  const cuLaunchKernel_params parameters{};
  call("cuLaunchKernel", &parameters, result);
}

// As the runtime does, the outer call makes the context that it needs.
__attribute__((noipa)) void callAround(CUresult result) {
  simulator::duringCall = [] {
    simulator::duringCall = nullptr;
    makeContext(CUDA_ERROR_OUT_OF_MEMORY, 0);
  };
  const cuGraphLaunch_params parameters{};
  call("cuGraphLaunch", &parameters, result);
}

int main(int, char** words) {
  const std::string what = words[1];
  simulator::duringCall = [] {
    ownBytes += ownChange;
    otherBytes += otherChange;
  };
  simulator::start();
  if (what == "nested") {
    callAround(CUDA_SUCCESS);
    callAround(CUDA_ERROR_OUT_OF_MEMORY);
    return 1;
  }
  if (what == "context" || what == "race" || what == "room") {
    otherBytes = what == "context" ? 80 * GiB - 40 * MiB : 0;
    makeContext(CUDA_ERROR_OUT_OF_MEMORY, 0, what == "race" ? 80 * GiB - 40 * MiB : 0);
    return 1;
  }
  otherBytes = what == "block" ? 70 * GiB : 0;
  makeContext(CUDA_SUCCESS, 512 * MiB);
  if (what == "block") {
    allocate(20 * GiB, CUDA_ERROR_OUT_OF_MEMORY);
    return 1;
  }
  if (what == "full") allocate(79 * GiB, CUDA_SUCCESS);
  launch(CUDA_ERROR_INVALID_VALUE);
  for (int attempt = 0; attempt < 3; attempt++) launch(CUDA_ERROR_OUT_OF_MEMORY);
  return 1;
}
