// The worst case for --trace kernel-access: a kernel that does nothing but reach memory. Prints the median time from
// its launch to the end of the wait for it, on a new block and again on the same one.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

constexpr size_t floats = 16 << 20;

__global__ void dense(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main() {
  std::vector<double> first, again;
  for (int round = 0; round < 21; round++) {
    float* data = nullptr;
    if (cudaMalloc(&data, floats * sizeof(float)) != cudaSuccess) return 1;
    for (std::vector<double>* times : {&first, &again}) {
      const auto start = std::chrono::steady_clock::now();
      dense<<<floats / 256, 256>>>(data);
      if (cudaDeviceSynchronize() != cudaSuccess) return 1;
      times->push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    cudaFree(data);
  }
  for (std::vector<double>* times : {&first, &again}) std::sort(times->begin(), times->end());
  printf("{\"firstUs\": %.1f, \"againUs\": %.1f}\n", first[first.size() / 2], again[again.size() / 2]);
}
