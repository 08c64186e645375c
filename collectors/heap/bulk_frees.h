// Blocks that go all at once, with a mimalloc heap or a jemalloc arena.
#pragma once
#include "core/loader/loaded_file.h"

namespace tidemark {

// Call before the real function, after which another thread may get the addresses.
void noteHeapDestroyed(const LoadedFile& mimalloc, void* heap);

// Whether this argument of mallctl or mallctlbymib would discard an arena that still has blocks.
bool resetsLiveArena(const LoadedFile& jemalloc, const char* name);
bool resetsLiveArena(const LoadedFile& jemalloc, const size_t* numbers, size_t count);
// jemalloc cannot list an arena's blocks, so this only warns.
void noteArenaReset();

}  // namespace tidemark
