// Lets the collector for --trace kernel-access see every block of a pool.
#pragma once
#include "pools/blocks.h"

namespace tidemark::pools {

using Watcher = void (*)(const Event& event, bool isFree);
inline Watcher watcher;

// Outside a RecursionGuard, so that the watcher can take a stack and allocate.
inline void tellWatcher(const Event& event, bool isFree) {
  if (const Watcher watching = load(watcher)) watching(event, isFree);
}

}  // namespace tidemark::pools

namespace tidemark::api {

TM_EXPORT void watchPools(pools::Watcher watcher);

}  // namespace tidemark::api
