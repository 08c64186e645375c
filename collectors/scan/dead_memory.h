// The memory that is no root: the collector's own, the allocator's, and the unused parts of stacks. Old pointers lie
// there, and would hide leaks.
#pragma once
#include "core/proc_text.h"
#include "scan/resident_pages.h"
#include "scan/stopped_threads.h"

namespace tidemark::scan {

// Whether the table has every live block. If not, the allocator's memory may hold pointers that count.
bool areAllBlocksListed();

class DeadMemory {
 public:
  void add(AddressRange range);
  // Adds what the collector and its hooks have listed.
  void addKnown();
  // Adds what only the bounds of a mapping can tell.
  void addPartsOf(const MapsLine& mapping, const Array<StoppedThread>& stopped, ResidentPages& pages);

  template <class Visit>
  void forEachOtherPart(AddressRange range, Visit visit) const {
    const uintptr_t end = range.start + range.bytes;
    uintptr_t at = range.start;
    for (const AddressRange& dead : ranges_) {
      if (dead.start >= end) break;
      if (dead.start > at) visit(AddressRange{at, dead.start - at});
      at = greater(at, dead.start + dead.bytes);
    }
    if (at < end) visit(AddressRange{at, end - at});
  }

 private:
  void addArenas(AddressRange mapping, ResidentPages& pages);
  void addThreadStack(AddressRange mapping, const Array<StoppedThread>& stopped);

  Array<AddressRange> ranges_;  // By their starts.
};

}  // namespace tidemark::scan
