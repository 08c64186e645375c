#pragma once
#include "access/driver.h"

namespace tidemark::access {

// A call's parameters lie in a struct, in their order. All that are read here take a word each.
struct DriverCall {
  const uint64_t* words;
  CUcontext context;
  bool succeeded;
  bool perThreadStream;
  bool isAsync;

  template <class T>
  T* pointer(size_t index) const {
    return reinterpret_cast<T*>(words[index]);  // NOLINT: it was a pointer
  }
  uint64_t result(size_t index) const { return succeeded ? *pointer<uint64_t>(index) : 0; }
};

// Then a call only adds a node to a graph.
inline bool isCaptured(const DriverCall& made, size_t index) {
  CUstream stream = made.pointer<CUstream_st>(index);
  if (stream == nullptr) stream = made.perThreadStream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver.StreamIsCapturing(stream, &status) == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace tidemark::access
