#include "cuda/support/cupti.h"

#include <dlfcn.h>

#include "core/api.h"
#include "core/text_buffer.h"

namespace tidemark::cuda {

Cupti cupti;
Driver driver;

namespace {

// The API version that CUDA 12.0 and 12.1 report. Later releases only add fields to the end of the records that are
// read.
constexpr uint32_t kOldestVersion = 18;

bool loadedByProgram;
link_map* cuptiMap;

bool refuse(const char* cause, const char* detail) {
  char message[1024];
  api::notice("cuda-untraced", TextBuffer(message).add("CUDA was not traced: ").add(cause).add(detail).text());
  return false;
}

// Two copies of CUPTI in one process disturb each other.
void* openCupti() {
  char path[4096] = "";
  const auto look = [](dl_phdr_info* module, size_t, void* found) {
    if (!startsWith(baseName(module->dlpi_name), "libcupti.so")) return 0;
    TextBuffer(static_cast<char*>(found), sizeof path).add(module->dlpi_name);
    return 1;
  };
  loadedByProgram = dl_iterate_phdr(look, path) != 0;
  return dlopen(loadedByProgram ? path : api::setting("TIDEMARK_CUDA_CUPTI"), RTLD_LAZY);
}

template <class Function>
void lookUp(void* library, const char* name, Function& function, const char*& missing) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) missing = name;
}

}  // namespace

bool loadCupti() {
  void* cuptiLibrary = openCupti();
  if (cuptiLibrary == nullptr) return refuse("CUPTI could not be loaded: ", dlerror());
  void* driverLibrary = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driverLibrary == nullptr) return refuse("the driver could not be loaded: ", dlerror());

  dlinfo(cuptiLibrary, RTLD_DI_LINKMAP, &cuptiMap);
  const char* missing = nullptr;
#define TM_LOOK_UP(name) lookUp(cuptiLibrary, "cupti" #name, cupti.name, missing);
  TM_CUPTI_FUNCTIONS(TM_LOOK_UP)
#undef TM_LOOK_UP
#define TM_LOOK_UP(name) lookUp(driverLibrary, "cu" #name, driver.name, missing);
  TM_DRIVER_FUNCTIONS(TM_LOOK_UP)
#undef TM_LOOK_UP
  if (missing != nullptr) return refuse("it needs CUDA 12 or later, and this CUDA lacks ", missing);

  uint32_t version = 0;
  cupti.GetVersion(&version);
  return version >= kOldestVersion || refuse("it needs CUDA 12 or later, and the program's CUPTI is older", "");
}

const link_map* cuptiModule() { return cuptiMap; }
bool programHasCupti() { return loadedByProgram; }

bool succeeded(CUptiResult result, const char* code, const char* consequence) {
  if (result == CUPTI_SUCCESS) return true;
  const char* name = "an unknown error";
  cupti.GetResultString(result, &name);
  char text[512];
  TextBuffer message(text);
  message.add(consequence).add(": CUPTI says ").add(name);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    message.add(", so another profiler or debugger holds it; run without that tool");
  } else if (result == CUPTI_ERROR_NOT_INITIALIZED || result == CUPTI_ERROR_INVALID_DEVICE) {
    message.add("; set TIDEMARK_CUPTI to a CUDA toolkit that suits this driver and card");
  }
  api::notice(code, text);
  return false;
}

int deviceOf(CUcontext context) {
  uint32_t device = 0;
  return context != nullptr && cupti.GetDeviceId(context, &device) == CUPTI_SUCCESS ? static_cast<int>(device) : -1;
}

uint32_t streamId(CUcontext context, CUstream stream) {
  uint32_t id = 0;
  return cupti.GetStreamIdEx(context, stream, 0, &id) == CUPTI_SUCCESS ? id : 0;
}

}  // namespace tidemark::cuda
