// Finds the heap block that holds an address. It takes no lock and costs allocations nothing, but for large ones.
#pragma once
#include "core/counters/block_table.h"

namespace tidemark {

// A smaller block is found by looking back from the address.
inline constexpr uint64_t kLargeBlockBytes = 1 << 20;

struct FoundBlock {
  AddressRange range;  // Empty if there is none.
  Ref tally;           // If another thread frees the block meanwhile, this may be no ref at all.
  uint64_t time;
};

FoundBlock blockHolding(uintptr_t address);
// Call with each large heap block. It does nothing unless NUMA is traced.
TM_COLD void indexLargeBlock(AddressRange block);

}  // namespace tidemark
