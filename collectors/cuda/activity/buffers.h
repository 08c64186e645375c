// Chooses the size of the buffers that CUPTI fills. CUPTI holds a buffer back until all its work has run, so a kill
// loses more with large buffers. But each delivery slows the program: a PyTorch loop by 6% with buffers of 16 KiB. So a
// buffer is sized to hold about as much as the GPU finishes between two flushes.
#pragma once
#include "core/base.h"

namespace tidemark::cuda {

class BufferSizes {
 public:
  size_t next() const {
    const size_t pace = greater(load(deliveredNow_), load(deliveredBefore_));
    const size_t wanted = greater(pace, load(held_) / kHeldPerBuffer);
    return roundUp(lesser(greater(wanted, kSmallest), kLargest), kSmallest) - kMark;
  }

  // The program may have given CUPTI buffers of its own before CUDA started.
  static bool isOurs(size_t bytes) { return (bytes + kMark) % kSmallest == 0; }

  void countSupply(size_t bytes) { atomicAdd(held_, bytes); }
  void countDelivery(size_t bytes, size_t validBytes) {
    atomicAdd(held_, -bytes);
    atomicAdd(deliveredNow_, validBytes);
  }
  void startPeriod() { store(deliveredBefore_, exchange(deliveredNow_, 0)); }

 private:
  static constexpr size_t kSmallest = size_t{1} << 10;  // Four kernels.
  static constexpr size_t kLargest = size_t{1} << 20;
  static constexpr size_t kMark = 56;
  // Graphs can queue a million kernels before the first has run, which must not take a million small buffers.
  static constexpr size_t kHeldPerBuffer = 256;

  size_t held_;
  size_t deliveredNow_;
  size_t deliveredBefore_;
};

inline BufferSizes bufferSizes;

}  // namespace tidemark::cuda
