// Safe moments to walk and change the modules that the dynamic loader has loaded.
#pragma once
#include <dlfcn.h>
#include <link.h>

namespace tidemark::cuda {

// How many modules were ever loaded.
inline uint64_t countLoads() {
  uint64_t loads = 0;
  const auto read = [](dl_phdr_info* first, size_t, void* count) {
    *static_cast<uint64_t*>(count) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &loads);
  return loads;
}

// Runs `work` in one thread at a time, while the loader's list cannot change. Returns countLoads() as of then.
// A module is listed before it is relocated, but dladdr waits for any dlopen, so those counted before it are whole.
inline uint64_t whileModulesAreWhole(void (*work)()) {
  struct Attempt {
    void (*work)();
    uint64_t loads;
  } attempt{work, 0};
  const auto run = [](dl_phdr_info* first, size_t, void* data) {
    const Attempt& attempt = *static_cast<Attempt*>(data);
    if (first->dlpi_adds != attempt.loads) return -1;
    attempt.work();
    return 1;
  };
  do {
    attempt.loads = countLoads();
    Dl_info ignored;
    dladdr(&attempt, &ignored);
  } while (dl_iterate_phdr(run, &attempt) < 0);
  return attempt.loads;
}

}  // namespace tidemark::cuda
