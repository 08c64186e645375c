// The live blocks of GPU frameworks' pools. They lie on a GPU, so they are found only by their exact addresses, and
// lead to nothing more.
#pragma once
#include "scan/holders.h"

namespace tidemark::scan {

class PoolBlocks {
 public:
  // What may be taken for a block's owner. A pool's own tables have the address of every block, and keep none.
  enum class Owner : uint8_t {
    Tensor,          // Only one that was read exactly, or its graph.
    DataPointer,     // Also PyTorch's storage, whose DataPtr has the address twice.
    SmallStructure,  // The tables are arrays.
    Array,           // The same, unless there are arrays of JAX: see python/array_buffers.h.
  };

  // `savedBy` is one more than the sequence number of an autograd node that holds it, or 0.
  void add(uintptr_t address, uint64_t bytes, Ref tally, uint64_t savedBy, Owner owner) {
    if (blocks_.size() % 4096 == 0) checkDeadline();
    uintptr_t next = 0;
    if (savedBy != 0) next = exchange(firstSaved_[savedBy], address);
    blocks_[address] = {bytes, next, tally, owner, false};
    lowest_ = lesser(lowest_, address);
    highest_ = greater(highest_, address);
    liveBytes_ += bytes;
    unreachedCount_++;
    soughtCount_ += owner != Owner::Tensor;
  }

  uint64_t liveBytes() const { return liveBytes_; }
  uint64_t unreachedCount() const { return unreachedCount_; }
  // Those of them that native memory may hold.
  uint64_t soughtCount() const { return soughtCount_; }

  TM_INLINE bool isOwnedAt(uintptr_t slot, AddressRange structure) {
    constexpr size_t kLargestOwner = 512;
    const auto* words = reinterpret_cast<const uintptr_t*>(slot);
    const Entry* block = words[0] >= lowest_ && words[0] <= highest_ ? blocks_.get(words[0]) : nullptr;
    if (TM_LIKELY(block == nullptr) || block->isReached || block->owner == Owner::Tensor) return false;
    if (block->owner != Owner::DataPointer) return structure.bytes <= kLargestOwner;
    // It follows a table of virtual functions and the counts. A DataPtr elsewhere is a library's scratch memory, which
    // a variable reaches only by an old pointer.
    const size_t index = (slot - structure.start) / sizeof(uintptr_t);
    return (index == 2 || index == 3) && structure.contains(slot + 2 * sizeof(uintptr_t)) && words[2] == words[0];
  }

  bool isUnreached(uintptr_t address) {
    const Entry* block = address != 0 ? blocks_.get(address) : nullptr;
    return block != nullptr && !block->isReached;
  }

  uint32_t gaugeOf(uintptr_t address) { return process.capture.at<TallyRecord>(blocks_[address].tally).gaugeIndex; }

  void claimAllOf(Owner owner, Holders& holders, HolderIndex holder) {
    for (const auto& [address, block] : blocks_) {
      if (block.owner == owner && !block.isReached) claim(address, holders, holder);
    }
  }

  void claimSavedBy(uint64_t sequenceNumber, Holders& holders, HolderIndex holder) {
    const uintptr_t* first = sequenceNumber != UINT64_MAX ? firstSaved_.get(sequenceNumber + 1) : nullptr;
    for (uintptr_t address = first != nullptr ? *first : 0; address != 0; address = blocks_[address].nextSaved) {
      if (isUnreached(address)) claim(address, holders, holder);
    }
  }

  void claim(uintptr_t address, Holders& holders, HolderIndex holder) {
    Entry& block = blocks_[address];
    block.isReached = true;
    unreachedCount_--;
    soughtCount_ -= block.owner != Owner::Tensor;
    holders.count(holder, block.tally, 1, block.bytes);
  }

 private:
  struct Entry {
    uint64_t bytes;
    uintptr_t nextSaved;  // By the same node.
    Ref tally;
    Owner owner;
    bool isReached;
  };

  SumTable<Entry> blocks_;
  SumTable<uintptr_t> firstSaved_;
  uintptr_t lowest_ = UINTPTR_MAX;
  uintptr_t highest_ = 0;
  uint64_t liveBytes_ = 0;
  uint64_t unreachedCount_ = 0;
  uint64_t soughtCount_ = 0;
};

// Set once a process has a pool. A forked child has none at first.
inline void (*listPoolBlocks)(PoolBlocks& blocks);

}  // namespace tidemark::scan
