// The blocks that were live at a launch, as its patches search them, and their shadows on the GPU.
#pragma once
#include "access/launches/gpu.h"
#include "access/memory/block.h"

namespace tidemark::access {

struct Table {
  uint64_t version;
  uint32_t references;
  Vector<Block*> blocks;
  uint64_t ranges;  // On the GPU. An empty range follows the blocks'.

  size_t rangeCount() const { return blocks.size() + 1; }
};

// The caller gets a reference. Null if there is no room for it.
Table* currentTable(Gpu& gpu);
void releaseTable(Gpu& gpu, Table* table);

// Brings a block's marks to the host, if it has new ones. Unless it is `urgent`, a large one's may be left for later.
void readShadow(Gpu& gpu, Block& block, bool urgent);

}  // namespace tidemark::access
