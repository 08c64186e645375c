// Finds the heap block that contains an address. It takes no lock. Only large blocks are indexed for it, so other
// allocations cost no more.
#pragma once
#include "core/counters/block_table.h"

namespace tidemark {

// A block below this size is found by searching the block table backward from the address.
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
