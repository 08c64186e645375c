// The memory of Python's objects, and a mark for each that has been visited.
//
// CPython takes objects of up to 512 bytes from arenas of its own. An arena is cut into pools, and a pool into slots of
// one size. The scan treats a slot as it treats a heap block: it is read only if a pointer reaches it. So the old
// pointers in free slots hide no leak, and the buffer of an object whose reference was leaked is lost.
#pragma once
#include "scan/block_index.h"
#include "scan/python/layout.h"
#include "scan/resident_pages.h"

namespace tidemark::scan {

class ObjectMemory {
 public:
  struct Slot : AddressRange {
    uint32_t arena;  // Its index in `arenas`, plus 1. 0 if its mapping was not recorded.
  };

  ObjectMemory();
  // Marks their free slots too. Their arenas are marked in `mapped`, but not counted. It looks at all resident memory.
  void findPools(const BlockIndex& heap, BlockIndex& mapped, ResidentPages& pages);

  // Whether the address lies in private, writable memory, as every object does.
  bool isReadable(uintptr_t address, size_t bytes) const;
  AddressRange extentOfPools() const { return extent_; }

  // Empty if the address lies in no pool.
  TM_INLINE Slot slotAt(uintptr_t address) {
    const Region* region = extent_.contains(address) ? regionAt(address) : nullptr;
    const Page page = region != nullptr ? region->pages[address % kRegionBytes / kPageBytes] : Page{};
    if (page.slotBytes == 0) return {};
    // An address in the pool's header gives a slot that begins there, and is marked.
    const uint32_t offset = address & (poolBytes_ - 1);
    const uint32_t inSlot = offset < kPoolHeaderBytes ? offset : (offset - kPoolHeaderBytes) % page.slotBytes;
    return {{address - inSlot, page.slotBytes}, page.arena};
  }

  // These take the start of a slot, or the address of an object that is in none. Returns whether the mark is new.
  TM_INLINE bool mark(uintptr_t address) {
    uint64_t& word = marksAt(address);
    return (word & bitOf(address)) == 0 && (word |= bitOf(address)) != 0;
  }
  TM_INLINE bool isMarked(uintptr_t address) { return (marksAt(address) & bitOf(address)) != 0; }
  void unmark(uintptr_t address) { marksAt(address) &= ~bitOf(address); }
  TM_INLINE uintptr_t keyOf(Object object) {
    const Slot slot = slotAt(addressOf(object));
    return slot.bytes != 0 ? slot.start : addressOf(object);
  }

  // The cycle collector's lists join all containers, so a word that is one of their links keeps nothing.
  bool isGcLink(uintptr_t word) const;

  // The path, or else the holder, through which a slot was reached.
  struct Keeper {
    uint32_t index;
    bool isPath;
  };
  struct Arena {
    Block block;
    Keeper winner;
    int32_t lead;
  };
  // Boyer and Moore's majority vote, by bytes.
  TM_INLINE void vote(const Slot& slot, Keeper keeper) const {
    if (slot.arena == 0) return;
    Arena& arena = arenas[slot.arena - 1];
    const auto bytes = static_cast<int32_t>(slot.bytes);
    arena.lead += arena.winner.index == keeper.index && arena.winner.isPath == keeper.isPath ? bytes : -bytes;
    if (arena.lead <= 0) arena.winner = keeper, arena.lead = bytes;
  }

  Array<Arena> arenas;
  // Set once the garbage is known. Until then, only those lists keep it from seeming lost.
  bool ignoresGcLinks = false;

 private:
  static constexpr uintptr_t kRegionBytes = 1 << 20;
  static constexpr uintptr_t kPageBytes = 4096;
  static constexpr uintptr_t kGrain = 16;
  static constexpr uint32_t kPoolHeaderBytes = 48;

  struct Page {
    uint32_t slotBytes : 10;
    uint32_t arena : 22;
  };
  struct Region {
    uint64_t marks[kRegionBytes / kGrain / 64];
    Page pages[kRegionBytes / kPageBytes];
  };

  static TM_INLINE uint64_t bitOf(uintptr_t address) { return uint64_t{1} << address / kGrain % 64; }
  TM_INLINE Region* regionAt(uintptr_t address) {
    const uint32_t* number = numbers_.get(address / kRegionBytes + 1);
    return number != nullptr ? &regions_[*number] : nullptr;
  }
  TM_INLINE Region& obtainRegion(uintptr_t address) {
    Region* region = regionAt(address);
    return TM_LIKELY(region != nullptr) ? *region : addRegion(address);
  }
  TM_INLINE uint64_t& marksAt(uintptr_t address) {
    return obtainRegion(address).marks[address % kRegionBytes / kGrain / 64];
  }
  Region& addRegion(uintptr_t address);
  void addIfPool(uintptr_t start, BlockIndex& mapped);

  uintptr_t poolBytes_;
  AddressRange extent_{};
  Array<AddressRange> readable_;  // By their starts.
  Array<AddressRange> anonymous_;
  SumTable<uint32_t> numbers_;
  Array<Region> regions_;
};

}  // namespace tidemark::scan
