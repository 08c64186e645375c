// A library may have an allocator that cannot be hooked. Its heap is then a few large mappings, which fill gradually
// and often on the library's own threads. So once pages have appeared, the next allocation of the thread that called
// the library names its stack, and the supervisor gives the new pages to that: see census/page_owners.h.
//
// In Python that allocation is the object for the call's result, which is made while the line is still running.
#pragma once
#include "core/counters/recorder.h"

namespace tidemark {

struct HeapWatch {
  int32_t untilCheck;
  uint32_t seenRises;
  int64_t credit;
  uint64_t checkTime;
  uint64_t usageTime;
  uint64_t dormantUntil;  // While the heaps have no pages, when the next check is due. Otherwise 0.
};

inline thread_local HeapWatch heapWatch;

// Call with each new anonymous mapping of the program's, under a RecursionGuard.
void noteIfLibraryHeap(Thread& thread, AddressRange range, int flags, uintptr_t pc);

void checkLibraryHeaps(const Registers& caller);

TM_INLINE bool hasLibraryHeaps() { return TM_UNLIKELY(load(process.libraryHeaps.count) != 0); }

// Call with each allocation while hasLibraryHeaps().
TM_INLINE bool isHeapCheckDue() {
  return --heapWatch.untilCheck <= 0 || load(*process.libraryHeaps.rises) != heapWatch.seenRises ||
         (heapWatch.dormantUntil != 0 && local.thread != nullptr &&
          local.thread->clock.latest() >= heapWatch.dormantUntil);
}

}  // namespace tidemark
