// Recognises a thread's frequent stacks without walking them, by comparing the words that their walks read (check.h).
//
// The stacks form a trie. A key leads to a list of checks, and if they all hold, the stack is found. If one fails, the
// value that is there now leads to the next list. For example, main > a > f and main > b > f share a list up to the
// return address of f, where the second branches off.
#pragma once
#include "core/process/arena.h"
#include "core/stacks/check.h"

namespace tidemark {

// Must start zeroed.
class StackCache {
 public:
  static constexpr size_t kMaxChecks = 1024;

  // Returns the result that was added for the current stack, or 0. `key` covers what the checks cannot, such as
  // registers.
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

  // Most stacks are rare, and not worth caching. So only one miss in several adds an entry, which soon catches the
  // frequent stacks.
  TM_INLINE bool isDue() { return ++misses_ % kMissesPerEntry == 0; }

  // Returns room for kMaxChecks, or null. Fill it with the words that the walk read, and then call add.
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
  // The key includes the failed check's own address. A list is valid only after the checks that led to it, so it must
  // become unreachable when their entry is replaced.
  static TM_INLINE uint64_t keyAfter(const Check& failed) {
    return hashPair(reinterpret_cast<uintptr_t>(&failed), *failed.slot);
  }

  Check* checks_;
  size_t used_;
  uint32_t misses_;
  Entry entries_[size_t{1} << kIndexBits];
};

}  // namespace tidemark
