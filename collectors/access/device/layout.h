// The layout of the GPU memory that the host shares with the patch, which is our code inside instrumented kernels.
#pragma once
#include <stdint.h>

namespace tidemark::access {

inline constexpr unsigned kSectorBytes = 32;
inline constexpr unsigned kSectorsPerWord = 32;
inline constexpr unsigned kWordBytes = kSectorBytes * kSectorsPerWord;

// One allocation. Its shadow is two bitmaps with a bit for each sector, so each has a word for every kWordBytes. The
// first word is the one that covers `start`.
struct alignas(16) Range {
  uint64_t start;
  uint64_t end;
  // The address of the bitmap of sectors that one launch touched, or 0 without a shadow. Each word has that launch's
  // tag above its bits, so nothing needs clearing for a new launch.
  uint64_t recentWords;
  // The distance from `recentWords` to the bitmap of sectors that any launch touched, in words of 32 bits.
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
