// One pool's live blocks and levels. All of this needs the state's lock.
#pragma once
#include "core/process/thread.h"
#include "pools/blocks.h"
#include "pools/state.h"

namespace tidemark::pools {

// Null if there is none, and none is to be made or can be.
Pool* findPool(const Event& event, bool make);
// These also enter the block in the counters, and take it out if it was live.
void addToPool(Thread& thread, Pool& pool, const Event& event, Ref site, const LiveBlock& live);
void takeFromPool(Thread& thread, Pool& pool, const Event& event);

// Starts to fetch what the two above will need. It takes no lock.
void prefetchList(uint64_t address);

}  // namespace tidemark::pools
