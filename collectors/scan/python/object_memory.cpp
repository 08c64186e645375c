#include "scan/python/object_memory.h"

#include <limits.h>

#include "core/proc_text.h"
#include "scan/python/interpreter.h"

namespace tidemark::scan {
namespace {

// pool_header in CPython's obmalloc.
struct Pool {
  uint32_t usedSlots;
  uintptr_t firstFree;
  uintptr_t neighbours[2];
  uint32_t arena;
  uint32_t sizeClass;
  uint32_t firstUntouched;  // These two are offsets of slots.
  uint32_t lastPossible;
};

constexpr uint32_t kSizeClasses = 32;

char lines[2 * PATH_MAX];

bool isOurs(uintptr_t address) {
  for (size_t i = 0; i < scratch.count; i++) {
    if (scratch.mappings[i].contains(address)) return true;
  }
  return false;
}

}  // namespace

ObjectMemory::Region& ObjectMemory::addRegion(uintptr_t address) {
  numbers_[address / kRegionBytes + 1] = regions_.size();
  return regions_.addZeroed();
}

// A pool whose figures do not add up, as while a thread is changing it, stays ordinary memory.
void ObjectMemory::addIfPool(uintptr_t start, BlockIndex& mapped) {
  static_assert(sizeof(Pool) == kPoolHeaderBytes);
  const auto& pool = *reinterpret_cast<const Pool*>(start);
  const uint32_t slotBytes = (pool.sizeClass + 1) * kGrain;
  const AddressRange touched{start + kPoolHeaderBytes, pool.firstUntouched - kPoolHeaderBytes};
  if (pool.sizeClass >= kSizeClasses || pool.lastPossible != poolBytes_ - slotBytes ||
      touched.bytes > poolBytes_ - kPoolHeaderBytes || touched.bytes % slotBytes != 0) {
    return;
  }
  const auto nextFree = [](uintptr_t slot) { return field<uintptr_t>(objectAt(slot), 0); };
  const size_t slotCount = touched.bytes / slotBytes;
  size_t count = pool.usedSlots;
  for (uintptr_t slot = pool.firstFree; slot != 0; slot = nextFree(slot)) {
    if (!touched.contains(slot) || slot % kGrain != 0 || ++count > slotCount) return;
  }
  if (count != slotCount) return;

  mark(start);
  for (uintptr_t slot = pool.firstFree; slot != 0; slot = nextFree(slot)) mark(slot);
  for (uintptr_t slot = start + pool.firstUntouched; slot < start + poolBytes_; slot += slotBytes) mark(slot);
  const Block arena = mapped.blockCount() > 0 ? mapped.find(start) : Block{};
  if (arena && arena.mark() == Mark::Unreached) mapped.markReached(arena), arenas.add({arena, {}, 0});
  for (uintptr_t page = start; page < start + poolBytes_; page += kPageBytes) {
    obtainRegion(start).pages[page % kRegionBytes / kPageBytes] = {slotBytes, arena ? uint32_t(arenas.size()) : 0};
  }
  if (extent_.bytes == 0) extent_.start = start;
  extent_.bytes = start + poolBytes_ - extent_.start;
}

ObjectMemory::ObjectMemory() : poolBytes_(interpreter.layout.poolBytes) {
  findLineIn("/proc/self/maps", lines, [&](const char* text) {
    const MapsLine line(text);
    if (!startsWith(line.permissions, "rw") || line.permissions[3] != 'p' || startsWith(line.path, "/dev/"))
      return false;
    AddressRange* last = readable_.size() > 0 ? readable_.end() - 1 : nullptr;
    const bool adjoins = last != nullptr && last->start + last->bytes == line.range.start;
    adjoins ? void(last->bytes += line.range.bytes) : readable_.add(line.range);
    if (*line.path == 0 || startsWith(line.path, "[anon")) anonymous_.add(line.range);
    return false;
  });
}

void ObjectMemory::findPools(const BlockIndex& heap, BlockIndex& mapped, ResidentPages& pages) {
  for (const auto [start, bytes] : anonymous_) {
    const uintptr_t end = (start + bytes) & -poolBytes_;
    for (uintptr_t at = roundUp(start, poolBytes_); at < end; at = roundUp(at, poolBytes_)) {
      if (const Block block = heap.find(at)) {
        at = block.start + block.bytes + 1;
      } else if (const uintptr_t resident = pages.firstIn(at, end); resident != at) {
        at = resident;
      } else {
        // The scan's own arrays move as they grow.
        if (!isOurs(at) && kernel::isReadable(at)) addIfPool(at, mapped);
        at++;
      }
    }
  }
}

bool ObjectMemory::isReadable(uintptr_t address, size_t bytes) const {
  const AddressRange* first = readable_.begin();
  for (size_t count = readable_.size(); count > 1; count -= count / 2) {
    if (first[count / 2].start <= address) first += count / 2;
  }
  return first != nullptr && first->contains(address) && first->contains(address + bytes - 1);
}

bool ObjectMemory::isGcLink(uintptr_t word) const {
  const Object link = objectAt(word & -kWord);
  if (!isReadable(addressOf(link), kGcLinkBytes + kObjectBytes)) return false;
  const Object next = nextLink(link);
  const Object type = typeOf(link + kGcLinkBytes);
  return isReadable(addressOf(next), kGcLinkBytes) && previousLink(next) == link &&
         isReadable(addressOf(type), kTypeFlags + kWord) && (flagsOf(type) & kHasGc) != 0;
}

}  // namespace tidemark::scan
