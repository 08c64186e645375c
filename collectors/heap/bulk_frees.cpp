#include "heap/bulk_frees.h"

#include <initializer_list>

#include "core/counters/block_search.h"
#include "core/text_buffer.h"
#include "heap/hooks.h"

namespace tidemark {
namespace {

// How mi_heap_area_t begins, in every version.
struct Area {
  uintptr_t blocks;
  size_t reservedBytes;
};
using VisitAreas = bool (*)(void* heap, bool visitsBlocks, bool (*visitor)(void* heap, const Area*), void* argument);

using Control = int (*)(const char* name, void* old, size_t* oldBytes, void* value, size_t valueBytes);
using NameToNumbers = int (*)(const char* name, size_t* numbers, size_t* count);
constexpr size_t kResetParts = 3;  // "arena.7.reset"

template <class Function>
Function find(const LoadedFile& file, const char* name, const char* otherName = nullptr) {
  void* found = file.find(name);
  return reinterpret_cast<Function>(found == nullptr && otherName != nullptr ? file.find(otherName) : found);
}

uintptr_t lastBlockIn(uintptr_t start, uintptr_t end) {
  const RecursionGuard guard(RecursionGuard::kIfRecording);
  const uintptr_t block = guard && start < end ? blocksOf(Space::Heap).lastStartingIn(start, end - 1).range.start : 0;
  return block >= start ? block : 0;
}

// By our own table, since an aligned block does not begin where mimalloc's does.
bool noteAreaFreed(void* /*heap*/, const Area* area) {
  uintptr_t block = area->blocks + area->reservedBytes;
  while ((block = lastBlockIn(area->blocks, block)) != 0) noteFree(reinterpret_cast<void*>(block), Call::Free);
  return true;
}

bool toNumbers(const LoadedFile& jemalloc, const char* name, size_t (&numbers)[kResetParts]) {
  const auto translate = find<NameToNumbers>(jemalloc, "mallctlnametomib", "je_mallctlnametomib");
  size_t count = kResetParts;
  return translate != nullptr && translate(name, numbers, &count) == 0 && count == kResetParts;
}

bool hasPages(const LoadedFile& jemalloc, size_t arena) {
  const auto control = find<Control>(jemalloc, "mallctl", "je_mallctl");
  if (control == nullptr) return true;
  char name[64];
  TextBuffer(name).add("experimental.arenas.").addNumber(arena).add(".pactivep");
  const size_t* pages = nullptr;
  size_t bytes = sizeof pages;
  if (control(name, &pages, &bytes, nullptr, 0) == 0) return load(*pages) != 0;
  // An arena has this name only once jemalloc has refreshed its statistics.
  uint64_t epoch = 1;
  control("epoch", nullptr, nullptr, &epoch, sizeof epoch);
  return control(name, &pages, &bytes, nullptr, 0) != 0 || load(*pages) != 0;
}

}  // namespace

void noteHeapDestroyed(const LoadedFile& mimalloc, void* heap) {
  const auto mainHeap = find<void* (*)()>(mimalloc, "mi_heap_main", "mi_heap_get_backing");
  const auto visit = find<VisitAreas>(mimalloc, "mi_heap_visit_blocks");
  // mimalloc refuses to destroy the main heap.
  if (heap == nullptr || mainHeap == nullptr || visit == nullptr || heap == mainHeap()) return;
  visit(heap, false, noteAreaFreed, nullptr);
  // Since mimalloc 3.2, pages that lie in no arena are listed only by the thread's own part of the heap.
  const auto partOf = find<void* (*)(void*)>(mimalloc, "mi_heap_theap");
  const auto visitPart = find<VisitAreas>(mimalloc, "mi_theap_visit_blocks");
  if (partOf != nullptr && visitPart != nullptr) visitPart(partOf(heap), false, noteAreaFreed, nullptr);
}

bool resetsLiveArena(const LoadedFile& jemalloc, const char* name) {
  size_t numbers[kResetParts];
  return name != nullptr && startsWith(name, "arena.") && toNumbers(jemalloc, name, numbers) &&
         resetsLiveArena(jemalloc, numbers, kResetParts);
}

bool resetsLiveArena(const LoadedFile& jemalloc, const size_t* numbers, size_t count) {
  if (count != kResetParts) return false;
  for (const char* name : {"arena.0.reset", "arena.0.destroy"}) {
    size_t known[kResetParts];
    const bool isSame = toNumbers(jemalloc, name, known) && numbers[0] == known[0] && numbers[2] == known[2];
    if (isSame) return hasPages(jemalloc, numbers[1]);
  }
  return false;
}

void noteArenaReset() {
  notice("arena-reset",
         "the program reset or destroyed a jemalloc arena that held blocks; they count as live until their addresses "
         "are used again, so the peak and the leaks may be too high");
}

}  // namespace tidemark
