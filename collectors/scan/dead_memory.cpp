#include "scan/dead_memory.h"

#include <pthread.h>

#include <initializer_list>

#include "core/process/arena.h"
#include "core/process/fork.h"

namespace tidemark::scan {
namespace {

// A thread's handle and its thread pointer are no further apart than this.
constexpr uintptr_t kDescriptorBytes = 4096;
// libc rounds the size of a stack, and puts the descriptor and its padding at the top.
constexpr uintptr_t kStackSlack = 64 << 10;

// Whatever does not fit in these stays a root.
AddressRange allocatorMappings[1024];
size_t allocatorMappingCount;

// Of a forked child. What the allocator has taken since then holds only blocks that are listed.
struct Inherited {
  pid_t pid;
  uintptr_t breakEnd;
  size_t mappingCount;
  bool hasArenas;
};
Inherited inherited;

bool areNewBlocksListed() {
  return (!isForked() || inherited.pid == process.pid) && !load(program.hasUnlistedBlocks) &&
         !load(hasOtherCollector) && process.record->lostEvents == 0;
}

struct ThreadStack {
  uintptr_t handle;
  uintptr_t lowest;
};
constexpr size_t kStackSlots = 2048;
constexpr size_t kStackProbes = 8;
ThreadStack threadStacks[kStackSlots + kStackProbes];

ThreadStack* slotsNear(uintptr_t lowest) { return &threadStacks[mixHash(lowest / kStackSlack, 0) % kStackSlots]; }

// The start of each heap of glibc's further arenas: heap_info in malloc/arena.c.
struct ArenaHeap {
  static constexpr uintptr_t kAlignment = 64 << 20;
  uintptr_t arena;
  uintptr_t previous;
  size_t usedBytes;
  size_t writableBytes;

  bool isValid() const {
    return arena >= kAlignment && arena % kAlignment - sizeof *this <= 64 && previous % kAlignment == 0 &&
           usedBytes - 1 < writableBytes && writableBytes <= kAlignment && (usedBytes | writableBytes) % 4096 == 0;
  }
};

}  // namespace

void watchInheritedMemory() {
  pthread_atfork([] { inherited.hasArenas |= !isSingleThreaded(); }, nullptr,
                 [] {
                   inherited.pid = kernel::pid();
                   inherited.breakEnd = kernel::call(SYS_brk, 0);
                   inherited.mappingCount = allocatorMappingCount;
                 });
}

void noteAllocatorMapping(AddressRange range) {
  constexpr size_t kCapacity = sizeof allocatorMappings / sizeof *allocatorMappings;
  if (const size_t slot = atomicAdd(allocatorMappingCount, 1) - 1; slot < kCapacity) {
    allocatorMappings[slot].start = range.start;
    store(allocatorMappings[slot].bytes, range.bytes);
  } else {
    store(allocatorMappingCount, kCapacity);
  }
}

// Allocators trim a mapping at its ends. Of one that is cut in the middle, only the lower part is remembered.
void forgetAllocatorMapping(AddressRange gone) {
  const size_t count = lesser(load(allocatorMappingCount), sizeof allocatorMappings / sizeof *allocatorMappings);
  for (AddressRange* range = allocatorMappings; range < allocatorMappings + count; range++) {
    const uintptr_t end = range->start + load(range->bytes);
    if (gone.start >= end || gone.start + gone.bytes <= range->start) continue;
    const uintptr_t start = gone.start > range->start ? range->start : lesser(gone.start + gone.bytes, end);
    *range = {start, (gone.start > range->start ? gone.start : end) - start};
  }
}

void noteThreadStack(uintptr_t handle, size_t bytes) {
  const uintptr_t lowest = handle - bytes;
  ThreadStack* const first = slotsNear(lowest);
  ThreadStack* slot = first;
  while (slot < first + kStackProbes - 1 && slot->handle != 0 && slot->handle != handle) slot++;
  *slot = {handle, lowest};
}

bool areAllBlocksListed() { return !isForked() && areNewBlocksListed(); }

void DeadMemory::add(AddressRange range) {
  if (range.bytes == 0) return;
  ranges_.add(range);
  AddressRange* place = ranges_.end() - 1;
  for (; place > ranges_.begin() && place[-1].start > range.start; place--) *place = place[-1];
  *place = range;
}

void DeadMemory::addKnown() {
  for (size_t i = 0; i < privateMappingCount(); i++) add(privateMapping(i));
  for (size_t i = inherited.mappingCount; i < allocatorMappingCount && areNewBlocksListed(); i++)
    add(allocatorMappings[i]);
  for (size_t i = 0; i < scratch.count; i++) add(scratch.mappings[i]);
}

void DeadMemory::addArenas(AddressRange mapping, ResidentPages& pages) {
  constexpr uintptr_t kStep = ArenaHeap::kAlignment;
  for (uintptr_t at = roundUp(mapping.start, kStep); mapping.contains(at); at += kStep) {
    const auto& heap = *reinterpret_cast<const ArenaHeap*>(at);
    if (pages.firstIn(at, at + 1) == at && kernel::isReadable(at) && heap.isValid()) add({at, heap.writableBytes});
  }
}

// A stack's mapping starts after its guard page. A thread that runs on another stack now keeps all of its own.
void DeadMemory::addThreadStack(AddressRange mapping, const Array<StoppedThread>& stopped) {
  for (const uintptr_t near : {mapping.start - kStackSlack, mapping.start}) {
    for (const ThreadStack* stack = slotsNear(near); stack < slotsNear(near) + kStackProbes; stack++) {
      if (!mapping.contains(stack->handle) || mapping.start - stack->lowest > kStackSlack) continue;
      uintptr_t end = stack->handle;
      for (const StoppedThread& thread : stopped) {
        if (thread.threadPointer - stack->handle > kDescriptorBytes) continue;
        const bool isOnIt = thread.hasWholeStack && thread.at.sp - mapping.start < stack->handle - mapping.start;
        end = isOnIt ? thread.at.sp - thread.redZone : mapping.start;
      }
      if (end > mapping.start) add({mapping.start, end - mapping.start});
    }
  }
}

void DeadMemory::addPartsOf(const MapsLine& mapping, const Array<StoppedThread>& stopped, ResidentPages& pages) {
  const auto [start, bytes] = mapping.range;
  if (startsWith(mapping.path, "[heap") && areNewBlocksListed()) {
    const uintptr_t first = greater(start, inherited.breakEnd);
    const AddressRange own = program.ownBreak.bytes != 0 ? program.ownBreak : AddressRange{first, 0};
    if (own.start > first && mapping.range.contains(first)) add({first, lesser(own.start, start + bytes) - first});
    const uintptr_t after = greater(own.start + own.bytes, first);
    if (mapping.range.contains(after)) add({after, start + bytes - after});
  } else if (startsWith(mapping.path, "[stack")) {
    for (const StoppedThread& thread : stopped) {
      const uintptr_t end = thread.at.sp - thread.redZone;
      if (thread.tid == process.pid && thread.hasWholeStack && mapping.range.contains(end)) add({start, end - start});
    }
  } else if (*mapping.path != '/') {
    if (areNewBlocksListed() && !(isForked() && inherited.hasArenas)) addArenas(mapping.range, pages);
    addThreadStack(mapping.range, stopped);
  }
}

}  // namespace tidemark::scan
