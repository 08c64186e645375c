// The few functions of the driver that the collector calls, from the callbacks of the driver's API only.
#pragma once
#include "access/state.h"

#define TM_ACCESS_DRIVER(X) \
  X(CtxGetDevice)           \
  X(DeviceGetAttribute)     \
  X(DeviceGetName)          \
  X(DeviceGetUuid_v2)       \
  X(DeviceTotalMem_v2)      \
  X(PointerGetAttributes)   \
  X(StreamCreate)           \
  X(StreamIsCapturing)      \
  X(ThreadExchangeStreamCaptureMode)

namespace tidemark::access {

struct Driver {
#define TM_DECLARE(name) decltype(&cu##name) name;  // NOLINT(bugprone-macro-parentheses): the argument is a name
  TM_ACCESS_DRIVER(TM_DECLARE)
#undef TM_DECLARE
};

inline Driver driver;

// Warns if it fails.
bool loadDriver();

// Returns whether `result` is success. If not, it warns with `code`: "`consequence`: the Sanitizer says ...".
bool succeeded(SanitizerResult result, const char* code, const char* consequence);

// That of the current context, or -1. A device is described in the capture when it is first named.
int currentDevice();

}  // namespace tidemark::access
