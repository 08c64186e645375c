// What the host and the patch both know of the memory that they share on the GPU.
#pragma once
#include <stdint.h>

namespace tidemark::access {

inline constexpr unsigned kSectorBytes = 32;
inline constexpr unsigned kSectorsPerWord = 32;
inline constexpr unsigned kWordBytes = kSectorBytes * kSectorsPerWord;

// One allocation. Its shadow has a word in each array for every kWordBytes, counted from the one that holds `start`.
struct alignas(16) Range {
  uint64_t start;
  uint64_t end;
  // The sectors that one launch touched, below that launch's tag: a new launch needs nothing cleared. 0: no shadow.
  uint64_t recentWords;
  // From there, in words of 32 bits, to those of the sectors that any launch touched.
  uint32_t everOffset;
  uint32_t firstWord;  // The low half of start / kWordBytes.
};

// A request is one instruction of one warp, on one allocation. The first four counters count requests.
enum Counter : uint8_t {
  kContiguous,
  kShifted,  // Contiguous, but from the middle of a sector.
  kStrided,
  kScattered,
  kBytes,
  kSharedBytes,    // What the lanes asked for beyond the sectors' size, since they asked for the same bytes.
  kWastedBytes,    // The rest of the sectors.
  kExcessSectors,  // Beyond the fewest that could hold the bytes.
  kDistinctSectors,
  kFirstTouches,  // Not 0 if a sector was touched for the first time.
  kCounters,
};

inline constexpr uint32_t kReads = 1;
inline constexpr uint32_t kWrites = 2;
inline constexpr unsigned kRangeBits = 18;
inline constexpr uint32_t kNoRange = (1U << kRangeBits) - 1;
inline constexpr uint32_t kMostLaunches = (1U << 14) - 1;  // That share a Tally.

// Atomic additions to one address take turns, so multiprocessors add to different copies.
inline constexpr unsigned kShards = 16;

// Names one instruction of one launch, on one allocation. From the top: the launch's number plus 1 (14 bits), the
// range (18), the instruction's address in units of 16 bytes (30; 0 for those that found no slot), and kReads |
// kWrites.
using Key = uint64_t;

struct Slot {
  Key key;
  uint64_t shards[kShards][kCounters];
};

// `slot` is an address. It is 0 until the lane that set the key has chosen one, and kNoSlot if none was left.
struct alignas(16) Entry {
  Key key;
  uint64_t slot;
};
inline constexpr uint64_t kNoSlot = 1;

// Follows a hash table of twice as many entries as there are slots, and comes before the slots.
struct alignas(16) Tally {
  uint32_t used;
  uint32_t overflowed;
};

// What the patches of one launch are given.
struct alignas(16) Launch {
  uint64_t ranges;  // Sorted, and never empty.
  uint32_t rangeCount;
  uint32_t tag;
  uint64_t entries;
  uint32_t entryMask;
  uint32_t keyBits;  // The upper half of its keys, without the range.
};

}  // namespace tidemark::access
