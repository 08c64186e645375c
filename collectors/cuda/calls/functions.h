// The functions of the runtime and driver: which are followed, and who reads their parameters.
#pragma once
#include "cuda/events/thread.h"
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

// A driver call that has just returned. The runtime does everything through these, even when it is linked statically.
struct DriverCall {
  const Entry& entry;
  Thread& thread;
  const void* parameters;
  CUcontext context;
  bool succeeded;
  bool perThreadStream;

  template <class Parameters>
  const Parameters& as() const {
    return *static_cast<const Parameters*>(parameters);
  }

  // Spells out which default stream null means.
  CUstream explicitStream(CUstream stream) const {
    if (stream != nullptr) return stream;
    return perThreadStream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
  uint32_t idOf(CUstream stream) const { return streamId(context, explicitStream(stream)); }
};

using Handler = void (*)(const DriverCall&);

// `name` has the function's version, but not the mark of per-thread streams. A list ends with a null name.
struct NamedHandler {
  const char* name;
  Handler handler;
};

extern const NamedHandler kAllocationHandlers[];
extern const NamedHandler kVirtualMemoryHandlers[];
extern const NamedHandler kGraphHandlers[];
extern const NamedHandler kCopyHandlers[];
extern const NamedHandler kStreamHandlers[];

struct Function {
  Ref name;
  Handler handler;
  bool driver;
  bool followed;
  bool listed;
  bool wantsStack;
  bool mayGiveWork;
  bool makesGraph;
  bool copiesGraph;
  bool defersPageable;  // It may copy even pageable memory after it has returned.
  bool returnsStatus;
  bool perThreadStream;
};

// Asks CUPTI for the callbacks of the functions that the settings need.
void followFunctions(const Entry& entry, CUpti_SubscriberHandle subscriber);

// Null unless it is followed.
const Function* followedFunction(CUpti_CallbackDomain domain, CUpti_CallbackId id);

}  // namespace tidemark::cuda
