#include "pools/driver.h"

#include "core/api.h"
#include "core/loader/loaded_file.h"

namespace tidemark::pools {

DeviceMemory askDriver(int device) {
  const LoadedFile driver = definerOf("cuMemGetInfo_v2", firstLinkMap());
  if (!driver) return {};
  const auto getDevice = reinterpret_cast<int (*)(int*)>(driver.find("cuCtxGetDevice"));
  const auto getInfo = reinterpret_cast<int (*)(uint64_t*, uint64_t*)>(driver.find("cuMemGetInfo_v2"));
  const auto exchangeMode = reinterpret_cast<int (*)(int*)>(driver.find("cuThreadExchangeStreamCaptureMode"));
  const api::Unrecorded ours;
  int current = -1;
  int mode = 2;  // CU_STREAM_CAPTURE_MODE_RELAXED, so that a graph that is being captured stays valid.
  if (getDevice == nullptr || exchangeMode == nullptr || getDevice(&current) != 0 || current != device) return {};
  if (exchangeMode(&mode) != 0) return {};
  DeviceMemory memory{};
  if (getInfo(&memory.freeBytes, &memory.totalBytes) != 0) memory = {};
  exchangeMode(&mode);
  return memory;
}

}  // namespace tidemark::pools
