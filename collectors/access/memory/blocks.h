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
// Call when stream capture has turned an allocation into a graph node. The node's blocks get this call's stack.
void noteGraphBlock(uint64_t address);
// `since` is when the free began. A block that another thread was given at the same address after that is left alone.
void freeBlocks(uint64_t from, uint64_t until, uint64_t since);
void freeBlocksOf(CUcontext context);
void addPoolBlock(int device, uint64_t address, uint64_t bytes);
void freePoolBlock(uint64_t address);
// Marks the block that holds `address` as shared, so that others may use it unseen. With 0, marks all blocks of virtual
// memory from now on.
void shareBlock(uint64_t address);
// Memory that is mapped more than once may be used at any of its addresses.
void noteMapping(uint64_t handle, uint64_t address);
void forgetMappings(uint64_t handle);
// Adds `change` to the number of graphs that are being captured.
void countCaptures(int change);

// The caller holds the lock. These give a pool's blocks in place of the segments that hold them.
uint64_t blocksVersion();
Block* firstBlockEndingAfter(uint64_t address);

}  // namespace tidemark::access
