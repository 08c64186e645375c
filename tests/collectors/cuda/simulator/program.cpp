// Runs the script that its argument names against the simulator.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>

#include "simulator.h"

#define SITE __attribute__((noinline, optimize("no-optimize-sibling-calls")))

namespace {

uint64_t nowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

template <class Record>
void report(Record record, uint32_t correlation, int device, bool finished = true) {
  record.correlationId = correlation;
  record.deviceId = device;
  record.streamId = 7 + device;
  record.start = nowNs();
  record.end = finished ? record.start + 1000 : 0;
  simulator::report(&record, sizeof record);
}

SITE void allocate(int device, CUdeviceptr address, size_t bytes) {
  const cuMemAlloc_v2_params parameters{&address, bytes};
  simulator::call("cuMemAlloc_v2", &parameters, device);
}

void launch(int device, bool finished = true) {
  CUpti_ActivityKernel9 kernel{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  kernel.name = "_ZN12_GLOBAL__N_14stepEPf";
  report(kernel, simulator::call("cuLaunchKernel", nullptr, device), device, finished);
}

SITE void copyToPeer() {
  const cuMemcpyPeerAsync_params parameters{0x20000100, nullptr, 0x10000000, nullptr, 512, nullptr};
  CUpti_ActivityMemcpyPtoP4 copy{CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP};
  copy.bytes = 512;
  copy.dstDeviceId = 1;
  report(copy, simulator::call("cuMemcpyPeerAsync", &parameters), 0);
}

void twoDevices() {
  simulator::nextCorrelation = UINT32_MAX - 1;  // The ids wrap between the allocations and the copy.
  allocate(0, 0x10000000, 1000);
  allocate(1, 0x20000000, 3000);
  simulator::nextCorrelation++;
  copyToPeer();
  launch(1);
}

// It prints whether copies between GPUs are recorded after each node.
void graphs() {
  for (const auto type : {CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY}) {
    simulator::addNode(type);
    printf("%d\n", simulator::recordsPeerCopies.load());
  }
}

void contend(CUpti_ActivityUnifiedMemoryCounterKind kind, uint64_t address) {
  CUpti_ActivityUnifiedMemoryCounter2 event{CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, kind};
  event.address = address;
  event.start = event.end = nowNs();
  simulator::report(&event, sizeof event);
}

// The block of 8 KiB thrashes twice and is throttled once. That of 4 KiB is throttled three times.
void contention() {
  for (auto [address, bytes] : {std::pair<CUdeviceptr, size_t>{0x10000000, 8192}, {0x20000000, 4096}}) {
    const cuMemAllocManaged_params parameters{&address, bytes, CU_MEM_ATTACH_GLOBAL};
    simulator::call("cuMemAllocManaged", &parameters);
  }
  for (const uint64_t address : {0x10000000, 0x10001000}) {
    contend(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING, address);
  }
  for (const uint64_t address : {0x10001000, 0x20000000, 0x20000000, 0x20000000}) {
    contend(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THROTTLING, address);
  }
}

void losses() {
  simulator::droppedRecords = 40;
  launch(0);
  launch(0, false);
}

void pace() {
  for (const int kernels : {1, 5000}) {
    for (int i = 0; i < kernels; i++) launch(0);
    cuptiActivityFlushAll(0);
    printf("%zu\n", (simulator::bufferBytes + 512) / 1024);
  }
}

void quickExit() {
  launch(0);
  _exit(0);
}

// The module is the file that MODULE names.
void variables() {
  static char image[1 << 16];
  simulator::loadModule(image, fread(image, 1, sizeof image, fopen(getenv("MODULE"), "r")));
  uint64_t address = 0x10000000;
  for (const auto& [name, bytes] : {std::pair{"weights", 64}, {"table", 64}, {"weights", 8}}) {
    CUpti_ActivityMemory3 memory{CUPTI_ACTIVITY_KIND_MEMORY2, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
                                 CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC};
    memory.address = address += 256;
    memory.bytes = bytes;
    memory.name = name;
    simulator::report(&memory, sizeof memory);
  }
}

// It finds CUPTI with dlsym, as JAX does, and prints how many callbacks it got.
void guest() {
  static int callbacks;
  const auto count = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) { callbacks++; };
  void* cupti = dlopen("libcupti.so.13", RTLD_NOW);
#define FIND(function) reinterpret_cast<decltype(&(function))>(dlsym(cupti, #function))
  CUpti_SubscriberHandle handle = nullptr;
  launch(0);
  if (FIND(cuptiSubscribe)(&handle, count, nullptr) != CUPTI_SUCCESS) exit(1);
  FIND(cuptiEnableDomain)(1, handle, CUPTI_CB_DOMAIN_DRIVER_API);
  FIND(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  allocate(0, 0x10000000, 1000);
  FIND(cuptiEnableDomain)(0, handle, CUPTI_CB_DOMAIN_DRIVER_API);
  allocate(0, 0x20000000, 1000);
  printf("%d\n", callbacks);
}

// Through the functions of CUDA 13.2. It prints its answers to two calls and to a choice of fields, and its records.
void guestOfV2() {
  static int records;
  static uint8_t space[4096];
  void (*const request)(uint8_t**, size_t*) = [](uint8_t** buffer, size_t* bytes) {
    *buffer = space;
    *bytes = sizeof space;
  };
  void (*const complete)(uint8_t*, size_t, size_t, size_t*) = [](uint8_t* buffer, size_t, size_t valid, size_t* info) {
    records += buffer == space && valid > 0 && *info > 0;
  };
  const auto call = [](const char* name, auto... arguments) {
    void* function = dlsym(dlopen("libcupti.so.13", RTLD_NOW), name);
    printf("%d ", reinterpret_cast<int (*)(void*, decltype(arguments)...)>(function)(nullptr, arguments...));
  };
  const size_t choice[] = {32, 24, 1, 0};
  launch(0);
  call("cuptiActivityRegisterCallbacks_v2", request, complete);
  call("cuptiActivityEnable_v2", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, nullptr);
  call("cuptiActivityEnable_v2", CUPTI_ACTIVITY_KIND_MEMCPY, choice);
  launch(0);
  allocate(0, 0x10000000, 1000);
  cuptiActivityFlushAll(0);
  printf("%d\n", records);
}

void refusedGuestOfV2() {
  simulator::mixing = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  guestOfV2();
}

}  // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> scripts = {{"two-devices", twoDevices},
                                                     {"refused", twoDevices},
                                                     {"graphs", graphs},
                                                     {"losses", losses},
                                                     {"pace", pace},
                                                     {"quick-exit", quickExit},
                                                     {"guest", guest},
                                                     {"variables", variables},
                                                     {"contention", contention},
                                                     {"guest-v2", guestOfV2},
                                                     {"guest-v2-refused", refusedGuestOfV2}};
  if (argv[1] == std::string("refused")) simulator::subscription = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  simulator::start();
  scripts.at(argv[1])();
}
