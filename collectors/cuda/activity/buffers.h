// The size of the buffers that CUPTI fills. It holds one back until all its work has run, so a large one keeps work
// from a kill; but each delivery slows the program, by 6% in all for a PyTorch loop with the smallest. So a buffer
// holds about as much as the GPU finishes between two flushes.
#pragma once
#include "core/base.h"

namespace tidemark::cuda {

class BufferSizes {
 public:
  size_t next() const {
    const size_t wanted = greater(load(deliveredNow_), load(deliveredBefore_));
    return roundUp(lesser(greater(wanted, kSmallest), kLargest), kStep) - kMark;
  }

  // The program may have given CUPTI buffers of its own before CUDA started.
  static bool isOurs(size_t bytes) { return (bytes + kMark) % kStep == 0; }

  void countDelivery(size_t bytes) { atomicAdd(deliveredNow_, bytes); }
  void startPeriod() { store(deliveredBefore_, exchange(deliveredNow_, 0)); }

 private:
  static constexpr size_t kSmallest = size_t{16} << 10;  // About 75 kernels.
  static constexpr size_t kLargest = size_t{1} << 20;
  static constexpr size_t kStep = 4096;
  static constexpr size_t kMark = 56;

  size_t deliveredNow_;
  size_t deliveredBefore_;
};

inline BufferSizes bufferSizes;

}  // namespace tidemark::cuda
