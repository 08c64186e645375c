#include "simulator.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <mutex>
#include <vector>

namespace {

constexpr size_t kRecordBytes = 256;
const std::vector<const char*> kNames = {"",
                                         "cuMemAlloc_v2",
                                         "cuMemFree_v2",
                                         "cuMemAllocManaged",
                                         "cuMemcpyPeerAsync",
                                         "cuLaunchKernel",
                                         "cuDevicePrimaryCtxRetain",
                                         "cuModuleGetFunction",
                                         "cuMemcpyHtoDAsync_v2",
                                         "cuMemsetD8Async",
                                         "cuStreamSynchronize",
                                         "cuGraphLaunch",
                                         "cuGraphAddNode",
                                         "cuMemcpyDtoDAsync_v2"};

CUpti_CallbackFunc subscriber;
CUpti_BuffersCallbackRequestFunc request;
CUpti_BuffersCallbackCompleteFunc complete;
bool followsModules;
std::array<std::atomic<bool>, 16> followedCalls;
// A call whose callback was turned off before it ended. CUPTI gives its id to all the thread's later calls.
thread_local uint32_t openCall;
std::mutex queueLock;
std::vector<std::vector<char>> queued;

CUcontext contextOf(int device) { return reinterpret_cast<CUcontext>(uintptr_t{1} + device); }

CUpti_CallbackId callbackId(const char* name) {
  CUpti_CallbackId id = 1;
  while (strcmp(kNames.at(id), name) != 0) id++;
  return id;
}

template <class Work>
uint32_t callWith(CUpti_CallbackData data, Work work) {
  const CUpti_CallbackId id = callbackId(data.functionName);
  data.correlationId = openCall != 0 ? openCall : simulator::nextCorrelation++;
  for (const auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    if (site == CUPTI_API_EXIT) work(data.correlationId);
    if (subscriber == nullptr || !followedCalls.at(id)) continue;
    subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    if (site == CUPTI_API_ENTER && !followedCalls.at(id)) openCall = data.correlationId;
  }
  return data.correlationId;
}

CUptiResult switchRecords(CUpti_ActivityKind kind, bool on) {
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) simulator::recordsKernels = on;
  if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2) simulator::recordsPeerCopies = on;
  return CUPTI_SUCCESS;
}

CUptiResult idOf(const void* handle, uint32_t* id, int offset) {
  *id = reinterpret_cast<uintptr_t>(handle) + offset;
  return CUPTI_SUCCESS;
}

}  // namespace

namespace simulator {

std::atomic<uint32_t> nextCorrelation = 1;
std::atomic<bool> recordsKernels;
std::atomic<bool> recordsPeerCopies;
size_t droppedRecords;
CUptiResult subscription;
CUptiResult mixing;
void (*duringCall)();
size_t bufferBytes;

void start() {
  void* library = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  for (int device = 0; device < 2 && subscriber != nullptr; device++) {
    const CUpti_ResourceData data{contextOf(device), {}, nullptr};
    subscriber(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &data);
  }
}

uint32_t call(const char* name, const void* parameters, int device, CUresult result) {
  return callWith({CUPTI_API_ENTER, name, parameters, &result, nullptr, contextOf(device)}, [](uint32_t) {
    if (duringCall != nullptr) duringCall();
  });
}

void launch(const char* symbol, unsigned blocks, uint64_t durationNs) {
  const cuLaunchKernel_params parameters{
      reinterpret_cast<CUfunction>(const_cast<char*>(symbol)), blocks, 1, 1, 32, 1, 1};
  CUresult result = CUDA_SUCCESS;
  callWith({CUPTI_API_ENTER, "cuLaunchKernel", &parameters, &result, symbol, contextOf(0)}, [&](uint32_t correlation) {
    if (duringCall != nullptr) duringCall();
    CUpti_ActivityKernel9 kernel{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
    kernel.start = takeGpuTime(durationNs);
    kernel.end = kernel.start + durationNs;
    kernel.name = symbol;
    kernel.correlationId = correlation;
    kernel.streamId = kStream;
    kernel.gridX = static_cast<int>(blocks);
    kernel.blockX = 32;
    kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
    if (recordsKernels) report(&kernel, sizeof kernel);
  });
}

uint64_t takeGpuTime(uint64_t durationNs) {
  static uint64_t freeNs;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::lock_guard<std::mutex> locked(queueLock);
  freeNs = std::max<uint64_t>(freeNs, now.tv_sec * 1'000'000'000ULL + now.tv_nsec) + durationNs;
  return freeNs - durationNs;
}

void addNode(CUgraphNodeType type) {
  CUresult result = CUDA_SUCCESS;
  callWith({CUPTI_API_ENTER, "cuGraphAddNode", nullptr, &result, nullptr, contextOf(0)}, [&](uint32_t) {
    CUpti_GraphData graph{};
    graph.node = reinterpret_cast<CUgraphNode>(&type);
    const CUpti_ResourceData data{contextOf(0), {}, &graph};
    subscriber(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
  });
}

void loadModule(const char* image, size_t bytes) {
  CUpti_ModuleResourceData module{1, bytes, image};
  const CUpti_ResourceData data{contextOf(0), {}, &module};
  if (followsModules) subscriber(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
}

void report(const void* record, size_t bytes) {
  const std::lock_guard<std::mutex> locked(queueLock);
  memcpy(queued.emplace_back(kRecordBytes).data(), record, bytes);
}

}  // namespace simulator

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
  if (subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (simulator::subscription == CUPTI_SUCCESS) subscriber = callback;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscriber);
  return simulator::subscription;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  followsModules |= domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < kNames.size()) followedCalls.at(id) = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return switchRecords(kind, true); }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return switchRecords(kind, false); }

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc first,
                                           CUpti_BuffersCallbackCompleteFunc second) {
  request = first;
  complete = second;
  return CUPTI_SUCCESS;
}

// By their symbols, since only some headers declare them.
using CompleteV2 = void (*)(uint8_t* buffer, size_t bytes, size_t validBytes, void* info);
using RequestV2 = void (*)(uint8_t** buffer, size_t* bytes, size_t* mostRecords, void* info);
CUptiResult registerV2(void*, RequestV2 first, CompleteV2 second) __asm__("cuptiActivityRegisterCallbacks_v2");
CUptiResult enableV2() __asm__("cuptiActivityEnable_v2");

CUptiResult registerV2(void*, RequestV2 first, CompleteV2 second) {
  static RequestV2 requestV2;
  static CompleteV2 completeV2;
  if (simulator::mixing != CUPTI_SUCCESS) return simulator::mixing;
  requestV2 = first;
  completeV2 = second;
  request = [](uint8_t** buffer, size_t* bytes, size_t* most) { requestV2(buffer, bytes, most, bytes); };
  complete = [](CUcontext, uint32_t, uint8_t* buffer, size_t bytes, size_t valid) {
    completeV2(buffer, bytes, valid, &bytes);
  };
  return CUPTI_SUCCESS;
}

CUptiResult enableV2() { return simulator::mixing; }

CUptiResult cuptiActivityFlushAll(uint32_t) {
  const std::lock_guard<std::mutex> locked(queueLock);
  for (const auto& record : queued) {
    uint8_t* buffer = nullptr;
    size_t bytes = 0, most = 0;
    request(&buffer, &bytes, &most);
    simulator::bufferBytes = bytes;
    memcpy(buffer, record.data(), kRecordBytes);
    complete(nullptr, 0, buffer, bytes, kRecordBytes);
  }
  queued.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t, CUpti_Activity** record) {
  if (*record != nullptr) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(buffer);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = simulator::droppedRecords;
  simulator::droppedRecords = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= kNames.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = kNames[id];
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult, const char** text) {
  *text = "A_SIMULATED_ERROR";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t* version) { return idOf(nullptr, version, CUPTI_API_VERSION); }
CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) { return idOf(context, id, 0); }
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream, uint8_t, uint32_t* id) {
  return idOf(nullptr, id, simulator::kStream);
}
CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) { return idOf(context, id, -1); }

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = *reinterpret_cast<CUgraphNodeType*>(node);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int bytes, CUdevice device) {
  snprintf(name, bytes, "Simulated GPU %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = size_t{80} << 30;
  return CUDA_SUCCESS;
}
