// The live blocks of the spaces device, pinned and managed.
#pragma once
#include "cuda/events/thread.h"

namespace tidemark::cuda {

struct NewBlock {
  Space space;
  int device;
  const char* kind;
  uint64_t bytes;
  uint64_t address;
  uint64_t key;  // Names a block that has no address.
  uint64_t pitch;
  uint32_t stream;
  CUcontext owner;  // The context that takes the block with it when it is destroyed, if any.
  Ref node;         // The graph node that makes it, whose stack it gets.
};

// How many blocks were ever allocated.
uint64_t allocationCount();

// Returns its CudaAllocation record, if there was room for one. The thread's stack must have been taken.
Ref addBlock(EventLog& eventLog, Thread& thread, const NewBlock& block);
// Notes a refused request. It counts as a failure only if the outermost call fails for lack of memory.
void refuseBlock(Thread& thread, const NewBlock& block);
// If another thread was given the same address before this thread's free returned, that new block is left alone.
void freeBlock(EventLog& eventLog, Thread& thread, uint64_t key);
void freeBlocksOf(EventLog& eventLog, Thread& thread, CUcontext context);

// The CudaAllocation record of the managed block that held `address` at a time that may be long past, or 0.
Ref managedBlockAt(EventLog& eventLog, uint64_t address, uint64_t timeNs);

}  // namespace tidemark::cuda
