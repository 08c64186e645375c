// Tells the NUMA collector of frees by standing in for the allocator, so that other runs pay nothing for it.
#include "core/api_numa.h"
#include "heap/allocator.h"

namespace tidemark {
namespace {

void (*listener)(void*);
void (*nextFree)(void*);
void* (*nextRealloc)(void*, size_t);

void watchedFree(void* block) {
  listener(block);
  nextFree(block);
}

void* watchedRealloc(void* block, size_t bytes) {
  listener(block);
  return nextRealloc(block, bytes);
}

}  // namespace

void api::watchFrees(void (*onFree)(void*)) {
  needAllocator();
  listener = onFree;
  nextFree = real.free;
  nextRealloc = real.realloc;
  store(real.free, watchedFree);
  store(real.realloc, watchedRealloc);
}

}  // namespace tidemark
