// The functions that run before each instruction that reaches global memory. A warp reduces its request to a few
// numbers, which one lane adds to counters on the GPU.
//
// A patch has some twenty registers, and what it spills costs more than what it computes. So the usual request has a
// path of its own, which reads each field only when it needs it. Nothing is called: a call spills the return address.
#include <sanitizer_patching.h>

#include "access/device/layout.h"

namespace tidemark::access {
namespace {

using Word = unsigned long long;  // The type that the atomic functions take.

#define TM_DEVICE __device__ __forceinline__

// Added to a number of distinct sectors if any of them had never been touched.
constexpr uint32_t kFirstTouch = 1U << 16;
constexpr uint32_t kWarp = ~0U;

template <class T>
TM_DEVICE T* global(uint64_t address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

TM_DEVICE uint32_t lanesBelow() {
  uint32_t lanes;
  asm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
  return lanes;
}

TM_DEVICE uint32_t shardId() {
  uint32_t multiprocessor;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  return multiprocessor % kShards;
}

TM_DEVICE uint32_t lastOf(uint32_t lanes) { return 31 - __clz(lanes); }

TM_DEVICE void add(uint64_t& counter, uint32_t amount) {
  if (amount != 0)
    asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(&counter)), "l"(Word{amount}));
}

TM_DEVICE const Range* rangeAt(const Launch* launch, uint32_t index) {
  return global<Range>(__ldg(&launch->ranges)) + index;
}

TM_DEVICE uint32_t findRange(const Launch* launch, uint64_t address) {
  const Range* ranges = rangeAt(launch, 0);
  uint32_t index = 0;
#pragma unroll 1
  for (uint32_t count = __ldg(&launch->rangeCount); count > 1; count -= count / 2) {
    if (__ldg(&ranges[index + count / 2].start) <= address) index += count / 2;
  }
  const ulonglong2 ends = __ldg(reinterpret_cast<const ulonglong2*>(ranges + index));
  return address >= ends.x && address < ends.y ? index : kNoRange;
}

// Marks `length` sectors, which one word holds. Returns how many are new to this launch, perhaps with kFirstTouch.
TM_DEVICE uint32_t mark(const Launch* launch, uint32_t index, uint64_t address, uint32_t length) {
  if (index == kNoRange) return 0;
  const Range* range = rangeAt(launch, index);
  if (__ldg(&range->recentWords) == 0) return 0;
  const uint32_t sectors = ~0U >> (kSectorsPerWord - length) << address / kSectorBytes % kSectorsPerWord;
  const uint32_t word = static_cast<uint32_t>(address / kWordBytes) - __ldg(&range->firstWord);
  Word* recent = global<Word>(__ldg(&range->recentWords)) + word;
  const uint32_t tag = __ldg(&launch->tag);
  const Word seen = __ldcg(recent);
  if (seen >> 32 != tag) {
    atomicCAS(recent, seen, Word{tag} << 32);
  } else if ((sectors & ~static_cast<uint32_t>(seen)) == 0) {
    return 0;
  }
  uint32_t* ever = global<uint32_t>(__ldg(&range->recentWords)) + (__ldg(&range->everOffset) + word);
  const uint32_t known = __ldcg(ever);
  const uint32_t distinct = __popc(sectors & ~atomicOr(reinterpret_cast<uint32_t*>(recent), sectors));
  if ((sectors & ~known) == 0) return distinct;
  asm volatile("red.global.or.b32 [%0], %1;" ::"l"(__cvta_generic_to_global(ever)), "r"(sectors));
  return distinct + kFirstTouch;
}

// Small, since it is kept across the marking.
struct Request {
  uint32_t bytes : 24;
  uint32_t pattern : 8;
  uint32_t sectors;
};

TM_DEVICE void addMarked(uint64_t* counters, uint32_t marked) {
  add(counters[kDistinctSectors], marked % kFirstTouch);
  if (marked >= kFirstTouch) counters[kFirstTouches] = 1;
}

TM_DEVICE void addTo(uint64_t slot, Request request, uint32_t marked) {
  uint64_t* counters = global<Slot>(slot)->shards[shardId()];
  add(counters[request.pattern], 1);
  add(counters[kBytes], request.bytes);
  addMarked(counters, marked);
  const uint32_t moved = request.sectors * kSectorBytes;
  if (moved < request.bytes) add(counters[kSharedBytes], request.bytes - moved);
  if (moved <= request.bytes) return;
  add(counters[kWastedBytes], moved - request.bytes);
  add(counters[kExcessSectors], (moved - request.bytes) / kSectorBytes);
}

TM_DEVICE Key keyOf(const Launch* launch, uint32_t instruction, uint32_t index) {
  return Key{__ldg(&launch->keyBits) | index} << 32 | instruction;
}

TM_DEVICE Entry* entryOf(const Launch* launch, Key key, uint32_t probe) {
  const uint32_t hash = (static_cast<uint32_t>(key) + static_cast<uint32_t>(key >> 32) * 0x85ebca6bU) * 0x9e3779b1U;
  return global<Entry>(__ldg(&launch->entries)) + (((hash >> 12) + probe) & __ldg(&launch->entryMask));
}

// For a key that is new, or not where it is looked for first.
TM_DEVICE void countRarely(const Launch* launch, Key key, Request request, uint32_t marked) {
  const uint32_t capacity = __ldg(&launch->entryMask) / 2 + 1;
  Tally* tally = reinterpret_cast<Tally*>(global<Entry>(__ldg(&launch->entries)) + 2 * capacity);
  uint64_t slot = kNoSlot;
  for (uint32_t probe = 0; probe < 2 * capacity; probe++) {
    Entry* entry = entryOf(launch, key, probe);
    Word found = __ldca(&entry->key);
    if (found == 0) found = __ldcv(&entry->key);
    if (found == 0) {
      const uint32_t used = __ldcv(&tally->used);
      // The last quarter is kept for sums over instructions, so that no use of an allocation is lost.
      if (static_cast<uint32_t>(key) >> 2 != 0 && used >= capacity / 4 * 3) {
        key &= ~Key{0xfffffffc};
        probe = UINT32_MAX;
        continue;
      }
      if (used >= capacity) break;
      found = atomicCAS(reinterpret_cast<Word*>(&entry->key), 0, key);
    }
    if (found == 0) {
      const uint32_t number = atomicAdd(&tally->used, 1);
      if (number < capacity) {
        Slot* chosen = reinterpret_cast<Slot*>(tally + 1) + number;
        chosen->key = key;
        slot = __cvta_generic_to_global(chosen);
      }
      atomicExch(reinterpret_cast<Word*>(&entry->slot), slot);
      break;
    }
    if (found == key) {
      for (slot = __ldca(&entry->slot); slot == 0; slot = *static_cast<volatile uint64_t*>(&entry->slot))
        __nanosleep(20);
      break;
    }
  }
  if (slot != kNoSlot) return addTo(slot, request, marked);
  tally->overflowed = 1;
}

TM_DEVICE void count(const Launch* launch, uint32_t instruction, uint32_t index, Request request, uint32_t marked) {
  const Key key = keyOf(launch, instruction, index);
  const ulonglong2 entry = __ldca(reinterpret_cast<const ulonglong2*>(entryOf(launch, key, 0)));
  if (entry.x == key && entry.y > kNoSlot) return addTo(entry.y, request, marked);
  countRarely(launch, key, request, marked);
}

TM_DEVICE Request runOf(uint32_t address, uint32_t bytes) {
  const uint32_t lead = address % kSectorBytes;
  const Counter pattern = lead != 0 && bytes >= kSectorBytes ? kShifted : kContiguous;
  return {bytes, pattern, (lead + bytes + kSectorBytes - 1) / kSectorBytes};
}

// For lanes that leave gaps or overlap. A tile's warp jumps between rows, so most of the steps between lanes decide.
TM_DEVICE Counter patternOf(uint32_t lanes, uint32_t step, uint32_t size, uint32_t sectors) {
  const uint32_t steps = lanes & (lanes - 1);
  const uint32_t adjacent = __popc(__ballot_sync(lanes, step == size) & steps);
  const uint32_t regular = __popc(__ballot_sync(lanes, step == __shfl_sync(lanes, step, __ffs(steps) - 1)) & steps);
  if (sectors * kSectorBytes < __popc(lanes) * size + kSectorBytes) return kContiguous;
  if (adjacent * 4 >= __popc(steps) * 3) return kShifted;
  return regular * 2 > __popc(steps) ? kStrided : kScattered;
}

// `lanes` are those that reach the range `index`.
TM_DEVICE void measure(const Launch* launch, uint32_t instruction, uint32_t index, uint32_t lanes, uint64_t address,
                       uint32_t size) {
  const uint32_t below = lanes & lanesBelow();
  const uint64_t step = address - __shfl_sync(lanes, address, lastOf(below));
  Request request{__popc(lanes) * size, kContiguous, 0};
  uint32_t marked = 0;
  if (__all_sync(lanes, below == 0 || step == size)) {
    // A run lies in one word or two. The first lane marks up to the word's end, and the last lane the rest.
    request = runOf(address - __popc(below) * size, request.bytes);
    const uint32_t place = address / kSectorBytes % kSectorsPerWord;
    uint32_t length = min(request.sectors, kSectorsPerWord - place);
    if (below != 0) {
      length = __popc(below) + 1 == __popc(lanes) && place + 1 < request.sectors ? place + 1 : 0;
      address -= address % kWordBytes;
    }
    if (length != 0) marked = mark(launch, index, address, length);
    marked += __shfl_sync(lanes, lanesBelow() & lanes ? marked : 0, lastOf(lanes));
  } else {
    const bool isFirst = (__match_any_sync(lanes, address / kSectorBytes) & below) == 0;
    request.sectors = __popc(__ballot_sync(lanes, isFirst));
    request.pattern = patternOf(lanes, step, size, request.sectors);
    if (isFirst) marked = mark(launch, index, address, 1);
    marked = __popc(__ballot_sync(lanes, marked & 1)) + (__any_sync(lanes, marked >= kFirstTouch) ? kFirstTouch : 0);
  }
  if ((lanes & lanesBelow()) == 0) count(launch, instruction, index, request, marked);
}

TM_DEVICE uint32_t instructionOf(uint64_t pc, uint32_t kind) { return static_cast<uint32_t>(pc >> 4) << 2 | kind; }

// A null address is that of a lane that reads nothing.
TM_DEVICE void measureAny(const Launch* launch, uint64_t address, uint32_t instruction, uint32_t size) {
  const uint32_t active = __activemask();
  const uint32_t index = findRange(launch, address);
  const uint32_t lanes = __match_any_sync(active, address != 0 ? index : UINT32_MAX);
  if (address != 0) measure(launch, instruction, index, lanes, address, size);
  __syncwarp(active);  // Left apart, the lanes would make the program's next request in pieces.
}

// A whole warp on one aligned run of whole sectors, whose instruction has a slot already. Returns false for any other.
TM_DEVICE bool measureUsual(const Launch* launch, uint64_t address, uint32_t instruction, uint32_t size) {
  if (__activemask() != kWarp) return false;
  const uint32_t offset = __popc(lanesBelow()) * size;
  int isRun = 0;
  __match_all_sync(kWarp, address - offset, &isRun);
  const uint32_t place = static_cast<uint32_t>(address - offset) % kWordBytes;
  if (isRun == 0 || place % kSectorBytes != 0 || place + 32 * size > kWordBytes) return false;
  const uint32_t index = findRange(launch, address);
  const Key key = keyOf(launch, instruction, index);
  const Entry* entry = entryOf(launch, key, 0);
  if (!__all_sync(kWarp, (__ldca(&entry->key) == key) & (__ldca(&entry->slot) > kNoSlot))) return false;
  if (lanesBelow() == 0) {
    uint64_t* counters = global<Slot>(__ldca(&entry->slot))->shards[shardId()];
    add(counters[kContiguous], 1);
    add(counters[kBytes], 32 * size);
    addMarked(counters, mark(launch, index, address, size));
  }
  __syncwarp();
  return true;
}

TM_DEVICE SanitizerPatchResult onLanes(const void* data, uint64_t pc, uint64_t address, uint32_t size, uint32_t kind) {
  const auto* launch = static_cast<const Launch*>(data);
  const uint32_t instruction = instructionOf(pc, kind);
  if (launch != nullptr && !measureUsual(launch, address, instruction, size))
    measureAny(launch, address, instruction, size);
  return SANITIZER_PATCH_SUCCESS;
}

// A warp makes one bulk copy, whichever lanes are active.
TM_DEVICE SanitizerPatchResult onBulk(const void* data, uint64_t pc, uint64_t address, uint32_t blocks, uint32_t kind) {
  if (data == nullptr || blocks == 0) return SANITIZER_PATCH_SUCCESS;
  const auto* launch = static_cast<const Launch*>(data);
  const uint32_t active = __activemask();
  if ((active & lanesBelow()) == 0) {
    const uint32_t index = findRange(launch, address);
    const Request request = runOf(address, blocks * 16);
    const uint64_t end = index != kNoRange ? min(address + request.bytes, rangeAt(launch, index)->end) : address;
    uint32_t marked = 0;
    for (; address < end; address += kWordBytes - address % kWordBytes) {
      const uint64_t last = min(end - 1, address | (kWordBytes - 1));
      marked += mark(launch, index, address, last / kSectorBytes - address / kSectorBytes + 1);
    }
    count(launch, instructionOf(pc, kind), index, request, marked);
  }
  __syncwarp(active);
  return SANITIZER_PATCH_SUCCESS;
}

}  // namespace

#define TM_PATCH extern "C" __device__ __noinline__ SanitizerPatchResult

TM_PATCH tidemarkAccess(void* data, uint64_t pc, void* address, uint32_t size, uint32_t flags, const void*) {
  static_assert(kReads == SANITIZER_MEMORY_DEVICE_FLAG_READ && kWrites == SANITIZER_MEMORY_DEVICE_FLAG_WRITE);
  if ((flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH) != 0) return SANITIZER_PATCH_SUCCESS;
  return onLanes(data, pc, reinterpret_cast<uint64_t>(address), size, flags & (kReads | kWrites));
}

TM_PATCH tidemarkAsyncCopy(void* data, uint64_t pc, void* source, uint32_t, uint32_t size) {
  return onLanes(data, pc, reinterpret_cast<uint64_t>(source), size, kReads);
}

TM_PATCH tidemarkBulkRead(void* data, uint64_t pc, uint64_t source, uint32_t, uint32_t, uint32_t blocksAndMask,
                          uint32_t) {
  return onBulk(data, pc, source, blocksAndMask & 0xffff, kReads);
}

TM_PATCH tidemarkBulkWrite(void* data, uint64_t pc, uint64_t target, uint32_t, uint32_t blocks) {
  return onBulk(data, pc, target, blocks, kWrites);
}

TM_PATCH tidemarkBulkReduce(void* data, uint64_t pc, uint64_t target, uint32_t, uint32_t blocks) {
  return onBulk(data, pc, target, blocks, kReads | kWrites);
}

}  // namespace tidemark::access
