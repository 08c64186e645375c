// What all parts of the collector share: its lock, its records, and the calling thread's call.
#pragma once
#include <sanitizer.h>

#include "core/api.h"
#include "cuda/support/containers.h"

namespace tidemark::access {

using cuda::allocateZeroed;
using cuda::Map;
using cuda::Vector;

// Guards blocks, modules and records. The driver makes some callbacks under locks of its own, so this one is never held
// across a call of the driver or the Sanitizer.
class StateLock : Scoped {
 public:
  StateLock() { lock_.lock(); }
  ~StateLock() { lock_.unlock(); }

 private:
  static inline SpinLock lock_;
};

struct Batch;
struct Gpu;

// The outermost driver call that this thread is in.
struct Call {
  unsigned depth;
  uint64_t start;
  bool hasStack;
  api::Stack knownStack;
  Gpu* gpu;  // Locked, while the call launches kernels.
  Batch* batch;
  CUstreamCaptureMode captureMode;  // The program's, while the collector has its own.
  bool hasCopied;
  AccessWorkRecord* transfer;
  const CUDA_MEMCPY3D* volume;

  api::Stack stack() {
    if (!hasStack || depth == 0) knownStack = api::currentStack();
    hasStack = true;
    return knownStack;
  }
};

inline thread_local Call call;

inline Capture* capture;
inline AccessRecordingRecord* recording;

// Whether there is room for another record of a block or of work. It needs the lock.
inline bool hasRoom() {
  constexpr uint32_t kMostRecords = 4'000'000;
  static uint32_t records;
  if (recording->fullTime == 0 && ++records > kMostRecords) recording->fullTime = api::now();
  return recording->fullTime == 0;
}

// A published record that can still be changed, or none.
template <class Record>
Placed<Record> keep(const Record& value) {
  const Ref ref = capture->append(value);
  return {ref != 0 ? &capture->at<Record>(ref) : nullptr, ref};
}

// Takes the stack, so it must be called without the lock.
inline AccessWorkRecord newWork(AccessKind kind, int device) {
  AccessWorkRecord work{};
  const api::Stack stack = call.stack();
  work.kind = kind;
  work.device = device;
  work.native = stack.native;
  work.python = stack.python;
  work.start = api::now();
  return work;
}

}  // namespace tidemark::access
