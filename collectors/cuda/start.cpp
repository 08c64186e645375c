// The CUDA collector's start and end, and the one callback that CUPTI makes.
#include "cuda/start.h"

#include <pthread.h>

#include "cuda/activity/activity.h"
#include "cuda/activity/constants.h"
#include "cuda/activity/flusher.h"
#include "cuda/calls/calls.h"
#include "cuda/calls/graphs.h"
#include "cuda/calls/streams.h"
#include "cuda/hooks/client.h"
#include "cuda/hooks/libraries.h"
#include "cuda/nvtx/ranges.h"
#include "cuda/thinning/thinning.h"
#include "cuda/usage/refusals.h"
#include "cuda/usage/watch.h"

namespace tidemark::cuda {
namespace {

bool started;
bool traced;
bool exiting;

void onResource(const Entry& entry, CUpti_CallbackId change, const CUpti_ResourceData& data) {
  if (change == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    startManagedActivities();
    notePossiblePeer(deviceOf(data.context));
    onContextCreated(entry, data.context);
  } else if (change == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    if (!load(exiting)) onContextDestroyed(entry, data.context);  // What the runtime clears away at exit has leaked.
  } else if (change == CUPTI_CBID_RESOURCE_STREAM_CREATED) {
    onStreamCreated(entry, data.context, data.resourceHandle.stream);
  } else if (change == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING) {
    onStreamDestroyed(entry, data.context, data.resourceHandle.stream);
  } else if (change == CUPTI_CBID_RESOURCE_MODULE_LOADED && data.resourceDescriptor != nullptr) {
    onModuleLoaded(entry, *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor));
  } else if (isGraphChange(change) && data.resourceDescriptor != nullptr) {
    onGraphChange(entry, change, *static_cast<const CUpti_GraphData*>(data.resourceDescriptor));
  }
}

// Returns false for the collector's own calls.
bool record(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (!cudaIsTraced() || data == nullptr) return true;
  const Entry entry;
  if (!entry) return api::capture() == nullptr;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    onResource(entry, id, *static_cast<const CUpti_ResourceData*>(data));
    return true;
  }
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  const bool watches = domain == CUPTI_CB_DOMAIN_DRIVER_API && !load(exiting);
  if (watches) beforeDriverCall(entry, id, call);
  const Function* function = followedFunction(domain, id);
  if (function != nullptr) onApiCall(entry, *function, call);
  if (watches) afterDriverCall(entry, id, call);
  if ((watches || function != nullptr) && ranOutOfMemory(function, call))
    noteRefusal(entry, function, watches ? deviceOfDriverCall(id, call) : deviceOf(call.context), call);
  return true;
}

void CUPTIAPI onCallback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (record(domain, id, data)) notifyClient(domain, id, data);
}

void followResources(CUpti_SubscriberHandle subscriber) {
  for (CUpti_CallbackId change = CUPTI_CBID_RESOURCE_CONTEXT_CREATED;
       change <= CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING; change++) {
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, change);
  }
  followModules(subscriber);
  followGraphs(subscriber);
}

void writeVersions(const Entry& entry) {
  int driverVersion = 0;
  uint32_t cuptiVersion = 0;
  driver.DriverGetVersion(&driverVersion);
  cupti.GetVersion(&cuptiVersion);
  const LockedLog eventLog = entry.write();
  eventLog->recording().driverVersion = driverVersion;
  eventLog->recording().cuptiVersion = cuptiVersion;
}

void atExit() {
  if (!cudaIsTraced()) return;
  store(exiting, true);
  finishFlusher();
}

void inForkedChild() {
  traced = false;
  EventLog::forgetAfterFork();
  Thread::forgetAfterFork();
  forgetRangesAfterFork();
  forgetThinningAfterFork();
}

// The library is loaded by the driver's injection or by NVTX, or is preloaded to see the first call of a library.
__attribute__((constructor)) void onLoad() {
  if (api::capture() == nullptr) return;
  const KeepErrno keep;
  const api::Unrecorded unrecorded;
  readSettings();
  Thread::prepare();
  pthread_atfork(nullptr, nullptr, inForkedChild);
  watchForLibraries();
  hookLibraryUsers();
}

}  // namespace

bool cudaIsTraced() { return load(traced); }

// Called from inside cuInit. It always succeeds: the program must run whether or not it can be traced.
extern "C" TM_EXPORT int tidemarkStartCuda() {
  const Entry entry;
  if (!entry || exchange(started, true) || !loadCupti()) return 1;
  api::hideLibrary("/libcupti.so");  // It allocates inside the program's calls, and on threads of its own.
  CUpti_SubscriberHandle subscriber = nullptr;
  if (!succeeded(cupti.Subscribe(&subscriber, onCallback, nullptr), "cuda-untraced", "CUDA was not traced")) return 1;
  if (api::setting("NVTX_INJECTION64_PATH") == nullptr) {
    api::notice("cuda-no-nvtx", "NVTX ranges were not seen, since NVTX_INJECTION64_PATH names another tool; unset it");
  }
  writeVersions(entry);
  followFunctions(entry, subscriber);
  followResources(subscriber);
  watchUsage(entry, subscriber);
  store(traced, true);
  startActivities(entry);
  acceptClients(subscriber);
  hookLibraryUsers();
  atexit(atExit);
  api::atQuickExit(atExit);
  return 1;
}

}  // namespace tidemark::cuda
