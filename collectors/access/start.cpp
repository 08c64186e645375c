// The start and end of the collector for --trace kernel-access, and the one callback that the Sanitizer makes.
#include <pthread.h>

#include <initializer_list>

#include "access/calls.h"
#include "access/driver.h"
#include "access/kernels/kernels.h"
#include "access/launches/gpu.h"
#include "access/launches/launches.h"
#include "access/memory/blocks.h"
#include "access/memory/transfers.h"
#include "core/text_buffer.h"
#include "pools/watcher.h"

namespace tidemark::access {
namespace {

bool traced;  // Not in a forked child.
bool exiting;
thread_local bool isInside;

// The collector's own calls make callbacks too, which are passed over.
class Entry : Scoped {
 public:
  Entry() : entered_(load(traced) && !isInside) { isInside = isInside || entered_; }
  ~Entry() { isInside = isInside && !entered_; }
  explicit operator bool() const { return entered_; }

 private:
  const KeepErrno keep_;
  const api::Unrecorded unrecorded_;
  const bool entered_;
};

template <class Data>
const Data& as(const void* data) {
  return *static_cast<const Data*>(data);
}

void onResource(Sanitizer_CallbackId id, const void* data) {
  if (id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) return onModuleLoaded(as<Sanitizer_ResourceModuleData>(data));
  if (id == SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    return onModuleUnloading(as<Sanitizer_ResourceModuleData>(data).module);
  }
  if (id != SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return;
  CUcontext context = as<Sanitizer_ResourceContextData>(data).context;
  forgetGpu(context);
  forgetPatchesOf(context);
  if (!load(exiting)) freeBlocksOf(context);  // What the runtime clears away at exit has leaked.
}

void onNode(const Sanitizer_GraphNodeLaunchData& node) {
  if (node.isGraphUpload != 0) return;
  if (node.nodeType == CU_GRAPH_NODE_TYPE_KERNEL) return onLaunch(node.launchData, true);
  if (node.nodeType == CU_GRAPH_NODE_TYPE_MEMCPY) {
    const Sanitizer_MemcpyData& copy = node.memcpyData;
    return copy.size != 0 && (copy.srcAddress | copy.dstAddress) != 0 ? onCopy(copy) : onUnknownCopy();
  }
  if (node.nodeType == CU_GRAPH_NODE_TYPE_MEMSET) return onMemset(node.memsetData);
  if (node.nodeType == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    return freeBlocks(node.memFreeAddress, node.memFreeAddress + 1, UINT64_MAX);
  }
  if (node.nodeType != CU_GRAPH_NODE_TYPE_MEM_ALLOC) return;
  const Sanitizer_ResourceMemoryData& made = node.memAllocData;
  addBlock({Space::Device, made.device, "graph", made.address, made.size, nullptr, false});
}

void onGraph(Sanitizer_CallbackId id, const void* data) {
  if (id == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN) return onNode(as<Sanitizer_GraphNodeLaunchData>(data));
  if (id == SANITIZER_CBID_GRAPHS_LAUNCH_END) return onSubmitted(as<Sanitizer_GraphLaunchData>(data).hStream);
#if CUDA_VERSION >= 12020
  if (id != SANITIZER_CBID_GRAPHS_GRAPHEXEC_CREATED) return;
  if (as<Sanitizer_GraphExecData>(data).containsDeviceGraphLaunches != 0) onDeviceLaunches();
#else
  if (id != SANITIZER_CBID_GRAPHS_GRAPHEXEC_CREATING) return;
  if (as<Sanitizer_GraphExecData>(data).isDeviceLaunch != 0) onDeviceLaunches();
#endif
}

void SANITIZERAPI onCallback(void*, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void* data) {
  const Entry entry;
  if (!entry || data == nullptr) return;
  if (domain == SANITIZER_CB_DOMAIN_DRIVER_API) return onDriverCall(id, as<Sanitizer_CallbackData>(data));
  if (domain == SANITIZER_CB_DOMAIN_RESOURCE) return onResource(id, data);
  if (domain == SANITIZER_CB_DOMAIN_GRAPHS) return onGraph(id, data);
  if (domain == SANITIZER_CB_DOMAIN_MEMCPY) return onCopy(as<Sanitizer_MemcpyData>(data));
  if (domain == SANITIZER_CB_DOMAIN_MEMSET) return onMemset(as<Sanitizer_MemsetData>(data));
  if (domain == SANITIZER_CB_DOMAIN_BATCH_MEMOP) return onStreamOperation(as<Sanitizer_BatchMemopData>(data));
  if (domain != SANITIZER_CB_DOMAIN_LAUNCH) return;  // Some callbacks come unasked.
  if (id == SANITIZER_CBID_LAUNCH_BEGIN) return onLaunch(as<Sanitizer_LaunchData>(data), false);
  if (id == SANITIZER_CBID_LAUNCH_END) onSubmitted(as<Sanitizer_LaunchData>(data).hStream);
}

void onPoolChange(const pools::Event& event, bool isFree) {
  const Entry entry;
  if (entry && isFree) freePoolBlock(event.address);
  if (entry && !isFree) addPoolBlock(event.device, event.address, event.bytes);
}

void atExit() {
  const Entry entry;
  store(exiting, true);
  if (entry) readAllLaunches();
}

}  // namespace

// Called from inside cuInit. It always succeeds: the program must run whether or not it can be traced.
extern "C" TM_EXPORT int tidemarkStartCuda() {
  static bool started;
  if (exchange(started, true) || (capture = api::capture()) == nullptr || !loadDriver()) return 1;
  api::hideLibrary("/libsanitizer-public.so");
  Sanitizer_SubscriberHandle subscriber = nullptr;
  if (!succeeded(sanitizerSubscribe(&subscriber, onCallback, nullptr), "cuda-untraced", "CUDA was not traced"))
    return 1;
  const char* every = api::setting("TIDEMARK_ACCESS_EVERY");
  const auto step = static_cast<uint32_t>(every != nullptr ? parseNumber(every) : 1);
  if ((recording = keep(AccessRecordingRecord{{}, greater(step, 1U), 0}).record) == nullptr) return 1;
  readKernelSettings();
  for (const Sanitizer_CallbackDomain domain :
       {SANITIZER_CB_DOMAIN_DRIVER_API, SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CB_DOMAIN_LAUNCH,
        SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CB_DOMAIN_MEMCPY, SANITIZER_CB_DOMAIN_MEMSET,
        SANITIZER_CB_DOMAIN_BATCH_MEMOP}) {
    succeeded(sanitizerEnableDomain(1, subscriber, domain), "cuda-untraced", "part of CUDA was not traced");
  }
  store(traced, true);
  api::watchPools(onPoolChange);
  pthread_atfork(nullptr, nullptr, [] { traced = false; });
  atexit(atExit);
  return 1;
}

}  // namespace tidemark::access
