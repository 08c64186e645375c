// NVTX, and phases by which recording can be limited. The argument is the number of steps in the last phase.
//
//   range "setup":       1 allocation, 1 upload, the kernel `early`
//   with a second argument, a pause until 7 seconds after the start
//   profiler started:    range "epoch", holding range "solve" of domain "solver" with 3 kernels `maths::solve`
//   range "steps":       one upload of 64 bytes and one kernel `late` a step
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include <chrono>
#include <thread>

#include "check.h"

__global__ void early() {}
__global__ void late() {}
namespace maths {
template <class T>
__global__ void solve(T*) {}
}  // namespace maths

int main(int argc, char** argv) {
  const auto start = std::chrono::steady_clock::now();
  char host[4096] = {}, *device, *scratch;
  cudaStream_t stream;
  nvtxRangePushA("setup");
  CHECK(cudaMalloc(&device, MiB));
  CHECK(cudaMemcpy(device, host, 4096, cudaMemcpyHostToDevice));
  CHECK(cudaStreamCreate(&stream));
  nvtxNameCudaStreamA(stream, "worker");
  early<<<1, 1>>>();
  nvtxRangePop();
  if (argc > 2) std::this_thread::sleep_until(start + std::chrono::seconds(7));

  nvtxDomainHandle_t solver = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t solve = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  solve.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  solve.message.registered = nvtxDomainRegisterStringA(solver, "solve");
  CHECK(cudaProfilerStart());
  nvtxRangePushW(L"epoch");
  nvtxDomainRangePushEx(solver, &solve);
  CHECK(cudaMalloc(&scratch, 2 * MiB));
  for (int i = 0; i < 3; i++) maths::solve<<<1, 1, 0, stream>>>(scratch);
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaFree(scratch));
  nvtxDomainRangePop(solver);
  nvtxMarkW(L"état");
  nvtxRangePop();
  CHECK(cudaProfilerStop());

  const nvtxRangeId_t handed = nvtxRangeStartA("handed over");
  std::thread([handed] { nvtxRangeEnd(handed); }).join();

  nvtxRangePushA("steps");
  for (int i = 0; i < atoi(argv[1]); i++) {
    CHECK(cudaMemcpy(device, host, 64, cudaMemcpyHostToDevice));
    late<<<1, 1>>>();
  }
  CHECK(cudaDeviceSynchronize());
  nvtxRangePop();
  CHECK(cudaFree(device));
  nvtxRangePushA("never ended");
}
