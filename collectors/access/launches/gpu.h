// What the collector keeps in one context. Only the thread that has locked it may use it.
#pragma once
#include "access/state.h"

namespace tidemark::access {

struct Table;

// Memory on the GPU. It is never given back, since the driver waits for every kernel before it frees.
class GpuMemory {
 public:
  // 0 if there is none.
  uint64_t take(CUcontext context, uint64_t bytes);
  void give(uint64_t address, uint64_t bytes);

 private:
  struct Extent {
    uint64_t start;
    uint64_t end;
  };
  void addExtent(Extent extent);

  Vector<Extent> spare_;  // Sorted.
  Vector<uint64_t> chunkStarts_;
};

struct Gpu {
  static constexpr size_t kStagingBytes = size_t{1} << 20;
  static constexpr size_t kMostBatches = 16;

  SpinLock lock;
  CUcontext context;  // Null once it is destroyed.
  int device;
  // The collector's own, so that its copies wait for none of the program's work.
  Sanitizer_StreamHandle stream;
  GpuMemory memory;
  // Pinned. The second has a word for each batch, which its stream sets when its kernels have ended.
  char* staging;
  uint32_t* signals;
  Table* table;
  Vector<Batch*> running;
  uint32_t lastTag;

  // Both are done once `settle` has returned true.
  bool clear(uint64_t address, uint64_t bytes) const;
  bool upload(uint64_t address, void* from, uint64_t bytes) const;
  bool settle() const;
  // Into `staging`.
  bool download(uint64_t address, uint64_t bytes) const;
};

// That of the current context, locked, or null if it cannot be set up. Only for a callback of the driver's API.
Gpu* lockGpu(CUcontext context);
// Calls `visit` with each one locked, passing over those that another thread has locked.
void forEachIdleGpu(void (*visit)(Gpu&));
void forgetGpu(CUcontext context);

}  // namespace tidemark::access
