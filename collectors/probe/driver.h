// The few functions of the CUDA driver that the probe calls. They are declared here, so that it builds without a
// toolkit.
#pragma once
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

namespace tidemark::probe {

// Ends the probe with a last reply.
[[noreturn]] inline void fail(const char* function, const char* error) {
  printf("error %s %s\n", function, error);
  exit(1);
}

class Driver {
 public:
  Driver() : library_(dlopen("libcuda.so.1", RTLD_LAZY)) {
    if (library_ == nullptr) fail("dlopen", "NO_DRIVER");
  }

  // The arguments must have the widths of the function's parameters.
  template <class... Arguments>
  void operator()(const char* name, Arguments... arguments) const {
    const int result = find<Arguments...>(name)(arguments...);
    if (result == 0) return;
    const char* error = "UNKNOWN_ERROR";
    find<int, const char**>("cuGetErrorName")(result, &error);
    fail(name, error != nullptr ? error : "UNKNOWN_ERROR");
  }

 private:
  template <class... Arguments>
  auto find(const char* name) const -> int (*)(Arguments...) {
    void* function = dlsym(library_, name);
    if (function == nullptr) fail(name, "OLD_DRIVER");
    return reinterpret_cast<int (*)(Arguments...)>(function);
  }

  void* library_;
};

}  // namespace tidemark::probe
