// The functions of CUPTI and the driver that the collector calls. They are looked up at run time, so that it uses the
// CUPTI that the program has loaded, whichever release it was compiled against.
#pragma once
#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <link.h>

// The parameters of obsolete functions name these. cupti.h would declare them, but needs the runtime's headers.
using CUdeviceptr_v1 = unsigned;
struct CUDA_MEMCPY2D_v1;
struct CUDA_MEMCPY3D_v1;
struct CUDA_ARRAY_DESCRIPTOR_v1;
struct CUDA_ARRAY3D_DESCRIPTOR_v1;
#include <generated_cuda_meta.h>

// Each function by its name without the prefix. A suffix such as _v2 is part of the name.
#define TM_CUPTI_FUNCTIONS(X)              \
  X(ActivityConfigureUnifiedMemoryCounter) \
  X(ActivityDisable)                       \
  X(ActivityEnable)                        \
  X(ActivityFlushAll)                      \
  X(ActivityGetNextRecord)                 \
  X(ActivityGetNumDroppedRecords)          \
  X(ActivityRegisterCallbacks)             \
  X(ActivityRegisterTimestampCallback)     \
  X(EnableCallback)                        \
  X(EnableDomain)                          \
  X(GetCallbackName)                       \
  X(GetContextId)                          \
  X(GetDeviceId)                           \
  X(GetGraphId)                            \
  X(GetGraphNodeId)                        \
  X(GetResultString)                       \
  X(GetStreamIdEx)                         \
  X(GetVersion)                            \
  X(Subscribe)

#define TM_DRIVER_FUNCTIONS(X)  \
  X(Array3DGetDescriptor_v2)    \
  X(DeviceGetAttribute)         \
  X(DeviceGetName)              \
  X(DeviceGetPCIBusId)          \
  X(DeviceGetUuid_v2)           \
  X(DeviceTotalMem_v2)          \
  X(DriverGetVersion)           \
  X(GraphMemAllocNodeGetParams) \
  X(GraphMemFreeNodeGetParams)  \
  X(GraphMemcpyNodeGetParams)   \
  X(GraphMemsetNodeGetParams)   \
  X(GraphNodeGetType)           \
  X(LaunchHostFunc)             \
  X(MemGetInfo_v2)              \
  X(PointerGetAttributes)

namespace tidemark::cuda {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
struct Cupti {
#define TM_DECLARE(name) decltype(&cupti##name) name;
  TM_CUPTI_FUNCTIONS(TM_DECLARE)
#undef TM_DECLARE
};

struct Driver {
#define TM_DECLARE(name) decltype(&cu##name) name;
  TM_DRIVER_FUNCTIONS(TM_DECLARE)
#undef TM_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses)

extern Cupti cupti;
extern Driver driver;

// Fills both tables, or warns and returns false.
bool loadCupti();
const link_map* cuptiModule();
// Whether the program had loaded CUPTI before the collector asked for it.
bool programHasCupti();

// Returns whether `result` is success. If not, it warns with `code`: "`consequence`: CUPTI says ...".
bool succeeded(CUptiResult result, const char* code, const char* consequence);

// -1 without a context.
int deviceOf(CUcontext context);
// 0 if it has none.
uint32_t streamId(CUcontext context, CUstream stream);

}  // namespace tidemark::cuda
