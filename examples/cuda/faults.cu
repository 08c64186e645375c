// Planted faults, each beside its fix. It prints what each took, and a checksum of what its kernels read.
//
//     nvcc -O2 -g -arch=native faults.cu -o faults
//     tidemark run --trace cuda,contents -- ./faults
//     ./faults [--fixed] [NAME...]
#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "copies.h"
#include "memory.h"

struct Fault {
  std::string name;
  void (*run)(bool fixed);
};

static const Fault faults[] = {
    {"small_copies", small_copies},     {"row_by_row", row_by_row},       {"narrow_column", narrow_column},
    {"pageable_async", pageable_async}, {"pageable_sync", pageable_sync}, {"taking_turns", taking_turns},
    {"odd_offset", odd_offset},         {"overwritten", overwritten},     {"same_table", same_table},
    {"there_and_back", there_and_back}, {"shared_grid", shared_grid},     {"fresh_scratch", fresh_scratch},
    {"survivors", survivors},           {"forgotten", forgotten},         {"one_too_many", one_too_many},
};

static void measure(const Fault& fault, bool fixed) {
  reset<<<1024, 256>>>(device, kDeviceBytes);
  CHECK(cudaDeviceSynchronize());
  taken_bytes = 0;
  const auto start = std::chrono::steady_clock::now();
  fault.run(fixed);
  CHECK(cudaDeviceSynchronize());
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  unsigned sum = 0;
  CHECK(cudaMemcpyFromSymbol(&sum, checksum, sizeof sum));
  printf("%-16s %9.2f %9zu %11u\n", fault.name.c_str(), took.count(), taken_bytes / MiB, sum);
}

int main(int argc, char** argv) {
  std::vector<std::string> names(argv + 1, argv + argc);
  const bool fixed = !names.empty() && names[0] == "--fixed";
  if (fixed) names.erase(names.begin());
  for (const auto& name : names) {
    if (std::any_of(std::begin(faults), std::end(faults), [&](auto& fault) { return fault.name == name; })) continue;
    fprintf(stderr, "faults: nothing is named %s; without names it runs them all\n", name.c_str());
    return 2;
  }

  set_up();
  printf("%-16s %9s %9s %11s\n", "fault", "ms", "MiB", "checksum");
  for (const auto& fault : faults) {
    if (names.empty() || std::count(names.begin(), names.end(), fault.name) > 0) measure(fault, fixed);
  }
  tear_down();
}
