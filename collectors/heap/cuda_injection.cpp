// The CUDA driver loads the library that CUDA_INJECTION64_PATH names, which is this one, when the program first uses
// it. Only then is the CUDA collector loaded, so that a failure to load it can become a warning.
#include <dlfcn.h>

#include "core/text_buffer.h"
#include "heap/hooks.h"

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

void* entryPoint(const char* path, const char* name) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

}  // namespace

// NVTX_INJECTION64_PATH names this library too, so that what the loader allocates is not the program's.
TM_HOOK int InitializeInjectionNvtx2(void* exportTable) {  // NOLINT: NVTX's name
  const char* path = api::capture() != nullptr ? api::setting("TIDEMARK_CUDA_LIBRARY") : nullptr;
  const api::Unrecorded ours;
  void* start = path != nullptr ? entryPoint(path, "tidemarkStartNvtx") : nullptr;
  return start != nullptr ? reinterpret_cast<int (*)(void*)>(start)(exportTable) : 0;
}

TM_HOOK int InitializeInjection() {  // NOLINT: the driver's name
  if (api::capture() == nullptr) return 1;
  const api::Unrecorded ours;
  const char* reason = api::setting("TIDEMARK_CUDA_ERROR");
  if (const char* path = api::setting("TIDEMARK_CUDA_LIBRARY")) {
    if (void* start = entryPoint(path, "tidemarkStartCuda")) {
      reinterpret_cast<int (*)()>(start)();
      return 1;
    }
    reason = dlerror();
  }
  char message[1024];
  TextBuffer(message)
      .add("The program used CUDA, but its GPU memory was not traced: ")
      .add(reason != nullptr ? reason : "no collector was given");
  api::notice("cuda-untraced", message);
  return 1;
}
