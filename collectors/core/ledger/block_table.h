// The live blocks of one space, by address. A radix tree leads to each 4 KiB page's few buckets, so that blocks which
// are close in the heap are close here too, and threads that use different pages share nothing.
#pragma once
#include "core/process/arena.h"

namespace tidemark {

struct LiveBlock {
  uint64_t bytes;
  uint64_t time;  // Only the low kTimeBits are kept.
  Ref tally;
  Ref logged;       // Its Block record, if it has one.
  uint32_t weight;  // The blocks that it stands for, when sampling. Not kept beside `logged`.
  uint16_t thread;
};

inline constexpr unsigned kTimeBits = 48;

// Four entries in one cache line. A key is a block's offset in its page, with flags.
// A block that is large, logged or weighted has a second entry, in the same bucket, for what the first cannot hold.
struct alignas(kCacheLine) Bucket {
  static constexpr uint16_t kUsed = 0x8000;
  static constexpr uint16_t kSecond = 0x4000;
  static constexpr uint16_t kSeeSecond = 0xffff;
  static constexpr uint64_t kLanes = 0x0001000100010001;

  uint64_t keys;
  uint32_t tally[4];         // In a second entry: `logged` or `weight`,
  uint16_t thread[4];        // whether it is the weight,
  uint64_t timeAndBytes[4];  // and the whole size.

  // These return a mask of lanes, of which only the lowest is to be trusted.
  TM_INLINE uint64_t matching(uint16_t key) const {
    const uint64_t differences = keys ^ key * kLanes;
    return (differences - kLanes) & ~differences & kUsed * kLanes;
  }
  TM_INLINE uint64_t vacant() const { return ~keys & kUsed * kLanes; }
  static TM_INLINE unsigned lowest(uint64_t lanes) { return __builtin_ctzll(lanes) / 16; }

  TM_INLINE void fill(uint16_t key, uint32_t ref, uint16_t number, uint64_t word) {
    const unsigned lane = lowest(vacant());
    keys |= uint64_t{key} << lane * 16;
    tally[lane] = ref;
    thread[lane] = number;
    timeAndBytes[lane] = word;
  }
  TM_INLINE void clear(unsigned lane) { keys &= ~(uint64_t{0xffff} << lane * 16); }
};

// One thread's supply of arrays of 2^order buckets. Must start zeroed.
class BucketPool {
 public:
  Bucket* take(unsigned order);
  void giveBack(Bucket* buckets, unsigned order);

 private:
  Bucket* spare_[13];
  Bucket* fresh_;
  size_t freshCount_;
};

// Must start zeroed.
class BlockTable {
 public:
  enum class Added : uint8_t { Yes, AlreadyLive, NoMemory };

  TM_INLINE Added add(uint64_t address, const LiveBlock& block, BucketPool& pool);
  TM_INLINE bool remove(uint64_t address, LiveBlock& block);
  struct FoundBlock lastStartingIn(uint64_t lowest, uint64_t highest) const;  // In block_search.cpp.

 private:
  static constexpr unsigned kPageBits = 12;
  static constexpr unsigned kLeafBits = 9;
  static constexpr unsigned kBranchBits = 13;
  static constexpr unsigned kRootBits = 14;

  // A page's word is the address of its buckets, with their order and a lock in the low bits.
  class Page : Scoped {
   public:
    TM_INLINE explicit Page(uintptr_t& slot) : slot_(slot), word_(load(slot) & ~kLocked) {
      if (!isSingleThreaded() && TM_UNLIKELY(!compareAndSwap(slot, word_, word_ | kLocked))) word_ = waitFor(slot);
    }
    TM_INLINE ~Page() {
      if (TM_LIKELY(!abandoned())) store(slot_, word_);
    }
    TM_INLINE bool abandoned() const { return word_ == kLocked; }
    TM_INLINE bool empty() const { return word_ <= kLocked; }
    TM_INLINE Bucket& bucket(unsigned offset) const { return bucketsOf(word_)[offset >> (kPageBits - orderOf(word_))]; }
    TM_INLINE bool split(BucketPool& pool, uint64_t blockBytes) {
      const uintptr_t word = abandoned() ? 0 : splitBuckets(word_, pool, blockBytes);
      if (word != 0) word_ = word;
      return word != 0;
    }

   private:
    friend class BlockTable;
    static constexpr uintptr_t kLocked = 1;
    static TM_INLINE Bucket* bucketsOf(uintptr_t word) { return reinterpret_cast<Bucket*>(word & ~(kCacheLine - 1)); }
    static TM_INLINE unsigned orderOf(uintptr_t word) { return (word & (kCacheLine - 1)) >> 1; }
    static TM_COLD uintptr_t waitFor(uintptr_t& slot);
    static uintptr_t splitBuckets(uintptr_t word, BucketPool& pool, uint64_t blockBytes);

    uintptr_t& slot_;
    uintptr_t word_;
  };

  // A handle or a tagged pointer may use all 64 bits.
  static TM_INLINE uint64_t pageOf(uint64_t address) {
    return (address >> kPageBits ^ (address >> 48) * 0x9e3779b1U << 4) &
           ((1ULL << (kLeafBits + kBranchBits + kRootBits)) - 1);
  }

  TM_INLINE uintptr_t* findSlot(uint64_t page) const {
    uintptr_t** branch = load(root_[page >> (kLeafBits + kBranchBits)]);
    uintptr_t* leaf =
        TM_LIKELY(branch != nullptr) ? load(branch[page >> kLeafBits & ((1 << kBranchBits) - 1)]) : nullptr;
    return TM_LIKELY(leaf != nullptr) ? &leaf[page & ((1 << kLeafBits) - 1)] : nullptr;
  }
  TM_COLD uintptr_t* makeSlot(uint64_t page);

  uintptr_t** root_[1 << kRootBits];
};

TM_INLINE BlockTable::Added BlockTable::add(uint64_t address, const LiveBlock& block, BucketPool& pool) {
  uintptr_t* slot = findSlot(pageOf(address));
  if (TM_UNLIKELY(slot == nullptr) && (slot = makeSlot(pageOf(address))) == nullptr) return Added::NoMemory;
  const unsigned offset = address % (1 << kPageBits);
  const uint16_t key = offset | Bucket::kUsed;
  const bool plain = block.bytes < Bucket::kSeeSecond && block.logged == 0 && block.weight == 1;
  Page page(*slot);
  for (;;) {
    if (TM_LIKELY(!page.empty())) {
      Bucket& bucket = page.bucket(offset);
      if (TM_UNLIKELY(bucket.matching(key) != 0)) return Added::AlreadyLive;
      const uint64_t vacant = bucket.vacant();
      if (TM_LIKELY(plain && vacant != 0)) {
        bucket.fill(key, block.tally, block.thread, block.time << 16 | block.bytes);
        return Added::Yes;
      }
      if ((vacant & (vacant - 1)) != 0) {
        const bool weighted = block.logged == 0;
        bucket.fill(key, block.tally, block.thread, block.time << 16 | Bucket::kSeeSecond);
        bucket.fill(key | Bucket::kSecond, weighted ? block.weight : block.logged, weighted, block.bytes);
        return Added::Yes;
      }
    }
    if (!page.split(pool, plain ? block.bytes : UINT32_MAX)) return Added::NoMemory;
  }
}

TM_INLINE bool BlockTable::remove(uint64_t address, LiveBlock& block) {
  uintptr_t* slot = findSlot(pageOf(address));
  if (TM_UNLIKELY(slot == nullptr)) return false;
  const unsigned offset = address % (1 << kPageBits);
  const uint16_t key = offset | Bucket::kUsed;
  const Page page(*slot);
  if (TM_UNLIKELY(page.empty())) return false;
  Bucket& bucket = page.bucket(offset);
  const uint64_t lanes = bucket.matching(key);
  if (TM_UNLIKELY(lanes == 0)) return false;
  const unsigned lane = Bucket::lowest(lanes);
  block = {bucket.timeAndBytes[lane] & 0xffff,
           bucket.timeAndBytes[lane] >> 16,
           bucket.tally[lane],
           0,
           1,
           bucket.thread[lane]};
  bucket.clear(lane);
  if (TM_UNLIKELY(block.bytes == Bucket::kSeeSecond)) {
    const unsigned second = Bucket::lowest(bucket.matching(key | Bucket::kSecond));
    block.bytes = bucket.timeAndBytes[second];
    if (bucket.thread[second] != 0) {
      block.weight = bucket.tally[second];
    } else {
      block.logged = bucket.tally[second];
    }
    bucket.clear(second);
  }
  return true;
}

}  // namespace tidemark
