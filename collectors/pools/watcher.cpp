#include "pools/watcher.h"

namespace tidemark::api {

void watchPools(pools::Watcher watcher) { store(pools::watcher, watcher); }

}  // namespace tidemark::api
