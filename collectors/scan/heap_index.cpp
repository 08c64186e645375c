#include "scan/heap_index.h"

#include "scan/scan.h"

namespace tidemark::scan {

void HeapIndex::build() {
  constexpr unsigned kLeastBits = 10;
  constexpr unsigned kMostBits = 21;
  unreached_.resize(size_t{1} << lesser(greater(bitWidth(scan::liveBytes() / kPageBytes) + 1, kLeastBits), kMostBits));
  pageMask_ = unreached_.size() - 1;
  uintptr_t lowest = UINTPTR_MAX;
  uintptr_t highest = 0;
  forEach([&](const Block& block) {
    block.setMark(Mark::Unreached);
    blockCount_++;
    liveBytes_ += block.bytes;
    lowest = lesser(lowest, block.start);
    highest = greater(highest, block.start + block.bytes);
    // Pages come in order, and at most one such block starts in each.
    if (block.bytes > kListedBytes) large_.add(block);
    countInPages(block, 1);
  });
  lowest_ = lowest;
  span_ = blockCount_ > 0 ? highest - lowest : 0;
}

Block HeapIndex::lastInPageUpTo(uintptr_t address) {
  const BlockTable::Buckets page = blocksOf(Space::Heap).bucketsAt(address);
  Block last{};
  for (size_t index = page.first != nullptr ? page.indexOf(address) + 1 : 0; index-- > 0 && !last;) {
    for (uint64_t ways = page.first[index].firstEntries(); ways != 0; ways &= ways - 1) {
      const Block block = blockAt(address, page.first[index], Bucket::lowest(ways));
      if (block.start <= address && block.start >= last.start) last = block;
    }
  }
  return last;
}

Block HeapIndex::findByInterior(uintptr_t address) const {
  Block block = lastInPageUpTo(address);
  if (!block) block = lastInPageUpTo((address & -kPageBytes) - 1);
  if (!block && large_.size() > 0) {
    const Block* first = large_.begin();
    for (size_t count = large_.size(); count > 1; count -= count / 2) {
      if (first[count / 2].start <= address) first += count / 2;
    }
    block = *first;
  }
  return block && block.holds(address) ? block : Block{};
}

}  // namespace tidemark::scan
