#include "cuda/calls/devices.h"

#include <dlfcn.h>

#include "cuda/support/cupti.h"

namespace tidemark::cuda {
namespace {

constexpr int kMostDevices = 64;
uint64_t noted;
uint64_t described;

// Only NVML, which comes with the driver, knows the link: a virtual machine's sysfs does not. An idle link slows down,
// so its best generation counts. Every function returns 0 on success.
void describeLink(CudaDeviceRecord& record) {
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  if (nvml == nullptr) return;
  const auto call = [nvml](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(nvml, name));
    return function != nullptr && function(arguments...) == 0;
  };
  if (!call("nvmlInit_v2")) return;
  void* device = nullptr;
  if (call("nvmlDeviceGetHandleByPciBusId_v2", record.pciAddress, &device)) {
    call("nvmlDeviceGetMaxPcieLinkGeneration", device, &record.pcieGeneration);
    call("nvmlDeviceGetCurrPcieLinkWidth", device, &record.pcieWidth);
  }
  call("nvmlShutdown");
}

CudaDeviceRecord describe(int device) {
  CudaDeviceRecord record{};
  record.device = device;
  size_t totalBytes = 0;
  driver.DeviceTotalMem_v2(&totalBytes, device);
  record.totalBytes = totalBytes;
  driver.DeviceGetName(record.name, sizeof record.name, device);
  driver.DeviceGetUuid_v2(reinterpret_cast<CUuuid*>(record.uuid), device);
  driver.DeviceGetPCIBusId(record.pciAddress, sizeof record.pciAddress, device);
  driver.DeviceGetAttribute(&record.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver.DeviceGetAttribute(&record.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  driver.DeviceGetAttribute(&record.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  driver.DeviceGetAttribute(&record.copyEngines, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, device);
  driver.DeviceGetAttribute(&record.l2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device);
  driver.DeviceGetAttribute(&record.memoryKilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, device);
  driver.DeviceGetAttribute(&record.memoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, device);
  if (settings.timeline) describeLink(record);
  return record;
}

}  // namespace

void noteDevice(int device) {
  if (device >= 0 && device < kMostDevices) __atomic_fetch_or(&noted, uint64_t{1} << device, __ATOMIC_ACQ_REL);
}

void describeDevices(const Entry& entry) {
  const uint64_t wanted = load(noted);
  if ((wanted & ~load(described)) == 0) return;
  const uint64_t mine = wanted & ~__atomic_fetch_or(&described, wanted, __ATOMIC_ACQ_REL);
  for (int device = 0; device < kMostDevices; device++) {
    if ((mine >> device & 1) == 0) continue;
    const CudaDeviceRecord record = describe(device);
    entry.write()->capture().append(record);
  }
}

}  // namespace tidemark::cuda
