#include "access/driver.h"

#include <dlfcn.h>

#include "core/text_buffer.h"

namespace tidemark::access {
namespace {

void describe(int device) {
  CudaDeviceRecord record{};
  size_t totalBytes = 0;
  driver.DeviceTotalMem_v2(&totalBytes, device);
  record.device = device;
  record.totalBytes = totalBytes;
  driver.DeviceGetName(record.name, sizeof record.name, device);
  driver.DeviceGetUuid_v2(reinterpret_cast<CUuuid*>(record.uuid), device);
  const auto ask = [device](int32_t& value, CUdevice_attribute name) {
    driver.DeviceGetAttribute(&value, name, device);
  };
  ask(record.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  ask(record.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  ask(record.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  ask(record.copyEngines, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
  ask(record.l2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  capture->append(record);
}

}  // namespace

bool loadDriver() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  bool isWhole = library != nullptr;
#define TM_LOOK_UP(name) \
  isWhole = isWhole && (driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(library, "cu" #name))) != nullptr;
  TM_ACCESS_DRIVER(TM_LOOK_UP)
#undef TM_LOOK_UP
  if (!isWhole) api::notice("cuda-untraced", "CUDA was not traced: it needs the driver of CUDA 12 or later");
  return isWhole;
}

bool succeeded(SanitizerResult result, const char* code, const char* consequence) {
  if (result == SANITIZER_SUCCESS) return true;
  const char* name = "an unknown error";
  sanitizerGetResultString(result, &name);
  char text[512];
  TextBuffer message(text);
  message.add(consequence).add(": CUDA's Sanitizer says ").add(name);
  if (result == SANITIZER_ERROR_MAX_LIMIT_REACHED) {
    message.add(", so another profiler or debugger holds it; run without that tool");
  } else if (result != SANITIZER_ERROR_OUT_OF_MEMORY) {
    message.add("; set TIDEMARK_SANITIZER to a CUDA toolkit that suits this driver and card");
  }
  api::notice(code, text);
  return false;
}

int currentDevice() {
  static bool described[256];
  CUdevice device = -1;
  if (driver.CtxGetDevice(&device) != CUDA_SUCCESS) return -1;
  if (!exchange(described[device % sizeof described], true)) describe(device);
  return device;
}

}  // namespace tidemark::access
