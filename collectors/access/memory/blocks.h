// The live blocks: the driver's, and those that a framework's pool makes of them.
#pragma once
#include "access/memory/block.h"

namespace tidemark::access {

struct NewBlock {
  Space space;
  int device;
  const char* kind;
  uint64_t address;  // Of an array, its handle.
  uint64_t bytes;
  CUcontext owner;
  bool isArray;
};

// These take the lock themselves.
void addBlock(const NewBlock& block);
// A call that was captured has made a node, whose blocks get its stack.
void noteGraphBlock(uint64_t address);
// A call that began at `since` spares a block that another thread was given while it was on its way back.
void freeBlocks(uint64_t from, uint64_t until, uint64_t since);
void freeBlocksOf(CUcontext context);
void addPoolBlock(int device, uint64_t address, uint64_t bytes);
void freePoolBlock(uint64_t address);
// Marks the block that holds `address` as within others' reach, or with 0 all those of virtual memory from now on.
void shareBlock(uint64_t address);
// Memory that is mapped more than once may be used at any of its addresses.
void noteMapping(uint64_t handle, uint64_t address);
void forgetMappings(uint64_t handle);
// By how much the number of graphs that are being captured changes.
void countCaptures(int change);

// These need the lock. A pool's blocks stand in for its segments.
uint64_t blocksVersion();
Block* firstBlockEndingAfter(uint64_t address);

}  // namespace tidemark::access
