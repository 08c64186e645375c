// What include/tidemark.h looks for. Programs are built against these names, so they never change.
#include "heap/hooks.h"

using namespace tidemark;  // NOLINT: the hooks must be global

TM_HOOK void tidemark_v1_alloc(const void* block, size_t bytes) {
  if (block != nullptr || bytes != 0) noteCustomAllocation(block, bytes, TM_CALLER);
}

TM_HOOK void tidemark_v1_free(const void* block) {
  if (block != nullptr) noteCustomFree(block);
}

TM_HOOK void tidemark_v1_pause() {
  api::notice("paused", "");
  atomicAdd(process.pauses, 1);
}

TM_HOOK void tidemark_v1_resume() {
  for (uint32_t seen = load(process.pauses); seen > 0; seen = load(process.pauses)) {
    if (compareAndSwap(process.pauses, seen, seen - 1)) return;
  }
}

TM_HOOK void tidemark_v1_phase(const char* name) {
  if (const RecursionGuard guard; guard) startPhase(name);
}
