// Recognises a thread's frequent stacks without walking them, by comparing the words that their walks read.
//
// The stacks form a trie. A key leads to a list of checks. If they all hold, that is the stack; if one does not, the
// value that was found there leads to the next list.
#pragma once
#include "core/process/arena.h"
#include "core/stacks/check.h"

namespace tidemark {

// Must start zeroed.
class StackCache {
 public:
  static constexpr size_t kMaxChecks = 1024;

  // Returns what was added for this stack, or 0. `key` stands for all that is not in memory.
  TM_INLINE Ref find(uint64_t key) const {
    for (;;) {
      const Entry& entry = entries_[indexOf(key)];
      if (TM_UNLIKELY(entry.key != key)) return 0;
      const Check* first = checks_ + entry.first;
      const Check* check = firstFailing(first);
      if (check == first + entry.count) return entry.result;
      key = keyAfter(*check);
    }
  }

  // Most stacks are rare, and not worth a shortcut. So one miss in several makes one, and the frequent ones soon have
  // it.
  TM_INLINE bool isDue() { return ++misses_ % kMissesPerEntry == 0; }

  // Room for kMaxChecks, or null. Fill it with all that the walk read, and then call add.
  Check* draft();
  void add(uint64_t key, size_t count, Ref result);
  void clear();

 private:
  static constexpr unsigned kIndexBits = 9;
  static constexpr size_t kCapacity = 6 * kMaxChecks;
  static constexpr uint32_t kMissesPerEntry = 17;

  struct Entry {
    uint64_t key;
    uint16_t first;
    uint16_t count;  // A check that never holds comes after them.
    Ref result;
  };

  static TM_INLINE size_t indexOf(uint64_t key) { return key >> (64 - kIndexBits); }
  // By the check's own address: a list relies on the checks before it, so it must not outlive their entry.
  static TM_INLINE uint64_t keyAfter(const Check& failed) {
    return hashPair(reinterpret_cast<uintptr_t>(&failed), *failed.slot);
  }

  Check* checks_;
  size_t used_;
  uint32_t misses_;
  Entry entries_[size_t{1} << kIndexBits];
};

}  // namespace tidemark
