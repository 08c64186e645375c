#include "scan/marker.h"

#include <initializer_list>

#include "core/counters/linked_allocators.h"
#include "scan/dead_memory.h"

namespace tidemark::scan {
namespace {

constexpr uintptr_t kPageBytes = BlockIndex::kPageBytes;
constexpr uint64_t kLargeBytes = 32 << 10;
constexpr size_t kMostPaused = 1 << 18;
constexpr uint64_t kMostQuickBytes = 256 << 10;

// CPython keeps an int in digits of 30 bits, and an address takes two.
TM_INLINE uintptr_t fromDigits(uintptr_t word) {
  return (word & 0xc0000000) == 0 ? (word & 0x3fffffff) | word >> 32 << 30 : 0;
}

AddressRange spanOf(AddressRange one, AddressRange other) {
  if (one.bytes == 0 || other.bytes == 0) return one.bytes != 0 ? one : other;
  const uintptr_t start = lesser(one.start, other.start);
  return {start, greater(one.start + one.bytes, other.start + other.bytes) - start};
}

// No allocator's size classes are further apart than this allows.
uint64_t usableBytesOf(const Block& block) {
  const unsigned allocator = allocatorOfTally(block.tally());
  const auto ask = allocator != 0 ? linkedAllocators.byNumber[allocator].usableBytes : program.usableBytes;
  const size_t usable = ask != nullptr ? ask(reinterpret_cast<void*>(block.start)) : block.bytes;
  return usable - block.bytes <= greater<uint64_t>(block.bytes, 64) ? usable : block.bytes;
}

}  // namespace

void Marker::start(bool onlyOwnPages) {
  heap.build(Space::Heap);
  mapped.build(Space::Mmap);
  custom.build(Space::Custom);
  if (listPoolBlocks != nullptr) listPoolBlocks(pools);
  extent_ = spanOf(heap.extent(), spanOf(mapped.extent(), custom.extent()));
  pages.open(onlyOwnPages);
  queue_.resize(kQueueLength);
}

TM_INLINE void Marker::push(Block block, HolderIndex holder, bool isOwn) {
  if (TM_UNLIKELY(program.hasUsableBytes) && block.bucket != nullptr && heap.find(block.start))
    block.bytes = usableBytesOf(block);
  if (block.bytes < kWord || TM_UNLIKELY(isQuick && block.bytes > kMostQuickBytes)) return;
  __builtin_prefetch(reinterpret_cast<const void*>(block.start));
  Work work{block.start, block.start + block.bytes, holder, Memory::Plain, isOwn, block.bytes >= kLargeBytes, 0};
  if (TM_UNLIKELY(current_.hops != 0)) {
    work.hops = current_.hops - (current_.hops != kAnyHops ? 1 : 0);
    if (work.hops == 0 && paused_.size() < kMostPaused) return paused_.add(work);
  }
  if (TM_LIKELY(queueEnd_ - queueStart_ < kQueueLength)) {
    queue_[queueEnd_++ % kQueueLength] = work;
  } else {
    stack_.add(work);
  }
}

TM_INLINE HolderIndex Marker::claim(BlockIndex& index, const Block& block, uintptr_t slot) {
  index.markReached(block);
  HolderIndex holder = current_.holder;
  if (TM_UNLIKELY(current_.isOwn) && holders[holder].hasFields) holder = holders.childOf(holder, slot, block);
  holders.count(holder, block);
  return holder;
}

void Marker::reachInOtherSpaces(uintptr_t word, uintptr_t slot) {
  for (BlockIndex* index : {&mapped, &custom}) {
    const Block block = index->findUnreached(word);
    if (!block || block.holds(slot)) continue;
    const HolderIndex holder = claim(*index, block, slot);
    if (index == &mapped) push(block, holder, holder != current_.holder);
  }
}

// Returns false if the word needs no further look.
bool Marker::reachSmallObject(uintptr_t word) {
  const ObjectMemory::Slot slot = objects->slotAt(word);
  if (slot.bytes == 0) return true;
  if (objects->isMarked(slot.start) || (objects->ignoresGcLinks && objects->isGcLink(word))) return false;
  objects->mark(slot.start);
  objects->vote(slot, {current_.holder, false});
  push({slot.start, slot.bytes, nullptr, 0}, current_.holder, false);
  if (const Block block = custom.findUnreached(slot.start))
    custom.markReached(block), holders.count(current_.holder, block);
  return true;
}

TM_INLINE void Marker::reach(const Block& block, uintptr_t slot) {
  const Mark mark = block.mark();
  if (TM_LIKELY(pass_ == Pass::Roots)) {
    if (mark != Mark::Unreached) return;
    if (TM_UNLIKELY(*reinterpret_cast<const uintptr_t*>(slot) - block.start > kMostPadding)) {
      const Work later{slot, slot + kWord, current_.holder, Memory::Plain, false, false, 0};
      if (current_.hops != 0 && !current_.isOwn && doubtful_.size() < kMostPaused) return doubtful_.add(later);
      if (isInVariables_ && current_.isOwn && holders[current_.holder].depth == 0 && putOff_.size() < kMostPaused)
        return putOff_.add(later);
    }
    const HolderIndex holder = claim(heap, block, slot);
    push(block, holder, holder != current_.holder);
  } else if (pass_ == Pass::FindLeaders) {
    if (mark != Mark::Unreached && (mark != Mark::Leader || block.start == leader_.start)) return;
    block.setMark(Mark::Follower);
    followers_++;
    if (mark == Mark::Unreached) push(block, 0, false);
  } else if (mark == Mark::Follower) {
    heap.markReached(block);
    followers_--;
    Lost& lost = lost_[block.tally()];
    lost.indirectCount++;
    lost.indirectBytes += block.bytes;
    lost_[leader_.tally()].followerBytes += block.bytes;
    push(block, 0, false);
  }
}

void Marker::samplePointer(uintptr_t word) {
  untilSample_ = kPointersPerSample;
  // A program that is not position-independent has its heap so low that any 32-bit integer or float may point into it.
  if (word <= UINT32_MAX) return;
  const Block block = pass_ == Pass::Roots && !isQuick && heap.extent().contains(word) ? heap.find(word) : Block{};
  if (block && word - block.start > kMostPadding) innerPointers_[block.tally()] += kPointersPerSample;
}

void Marker::readForPools(uintptr_t start, uintptr_t end) {
  for (uintptr_t slot = roundUp(start, kWord); slot + kWord <= end; slot += kWord) {
    if (pools.isOwnedAt(slot, {start, end - start}))
      pools.claim(*reinterpret_cast<const uintptr_t*>(slot), holders, current_.holder);
  }
}

TM_INLINE void Marker::read(uintptr_t start, uintptr_t end) {
  const bool asksPython = objects != nullptr && pass_ == Pass::Roots;
  const AddressRange extent = asksPython ? spanOf(extent_, objects->extentOfPools()) : extent_;
  const bool readsDigits = hasUnreadIntegers;
  const bool asksHeap = heap.unreachedCount() > 0;
  const bool asksOthers = pass_ == Pass::Roots && mapped.unreachedCount() + custom.unreachedCount() > 0;
  if (TM_UNLIKELY(pools.soughtCount() > 0) && pass_ == Pass::Roots) readForPools(start, end);
  for (uintptr_t slot = roundUp(start, kWord); slot + kWord <= end; slot += kWord) {
    uintptr_t word = *reinterpret_cast<const uintptr_t*>(slot);
    if (TM_LIKELY(!extent.contains(word)) && (TM_LIKELY(!readsDigits) || !extent.contains(word = fromDigits(word))))
      continue;
    if (asksPython && !reachSmallObject(word)) continue;
    if (TM_UNLIKELY(--untilSample_ == 0)) samplePointer(word);
    if (asksOthers) reachInOtherSpaces(word, slot);
    if (!asksHeap || !heap.mayBeUnreached(word)) continue;
    const Block block = heap.find(word);
    if (!block) continue;
    const bool isChunkHeader = TM_UNLIKELY(current_.memory == Memory::OfGlibc) && word != block.start &&
                               word % 16 == 0 && word + kWord >= block.start + block.bytes;
    if (!isChunkHeader) reach(block, slot);
  }
}

// The range lies in one page.
void Marker::readBetweenBlocks(uintptr_t start, uintptr_t end) {
  if (const Block around = heap.find(start)) start = around.start + around.bytes;
  while (start < end) {
    Block next{end, 0, nullptr, 0};
    BlockIndex::forEachIn(start, blocksOf(Space::Heap).bucketsAt(start), [&](const Block& block) {
      if (block.start >= start && block.start < next.start) next = block;
    });
    read(start, next.start);
    start = next.start + greater<uint64_t>(next.bytes, 1);
  }
}

// Reads the first page of `current_`, and leaves the rest to follow what that has found.
void Marker::readPage() {
  Work rest = current_;
  if (current_.memory == Memory::WithBlocks) {
    const Block around = heap.find(current_.start);
    if (around) current_.start = lesser(around.start + around.bytes, rest.end);
  }
  if (current_.isLarge && current_.start < rest.end) current_.start = pages.firstIn(current_.start, rest.end);
  current_.end = rest.start = lesser(roundUp(current_.start + 1, kPageBytes), rest.end);
  if (rest.start < rest.end) stack_.add(rest);
  if (current_.start == current_.end) return;
  const bool isPool =
      current_.memory == Memory::WithBlocks && objects != nullptr && objects->slotAt(current_.start).bytes != 0;
  if (isPool && areAllBlocksListed()) return;
  current_.memory == Memory::WithBlocks ? readBetweenBlocks(current_.start, current_.end)
                                        : read(current_.start, current_.end);
}

// A page that cannot be read is passed over: programs put guard pages inside their blocks.
void Marker::work(bool includesQueue) {
  sigjmp_buf resume;
  if (sigsetjmp(resume, 0) != 0) {
    if (faultAddress - current_.start >= current_.end - current_.start) giveUp(ScanOutcome::Crashed);
    current_.start = roundUp(faultAddress + 1, kPageBytes);
    if (current_.start < current_.end) stack_.add(current_);
  }
  faultReturn = &resume;
  while (pass_ != Pass::Roots || hasUnreached()) {
    if (stack_.size() > 0) {
      current_ = stack_.pop();
    } else if (includesQueue && queueStart_ != queueEnd_) {
      current_ = queue_[queueStart_++ % kQueueLength];
    } else {
      queueStart_ = queueStart_ == queueEnd_ ? queueEnd_ = 0 : queueStart_;
      break;
    }
    if (TM_UNLIKELY(++steps_ % 1024 == 0)) checkDeadline();
    const bool isSimple = current_.end - current_.start <= kPageBytes && !current_.isLarge;
    isSimple ? read(current_.start, current_.end) : readPage();
  }
  faultReturn = nullptr;
  current_.hops = 0;
}

void Marker::addRoot(AddressRange range, HolderIndex holder, Memory memory) {
  if (!hasUnreached() || range.bytes == 0) return;
  const bool isLarge = range.bytes >= kLargeBytes || memory == Memory::WithBlocks;
  stack_.add(
      {range.start, range.start + range.bytes, holder, memory, true, isLarge, isDoubting_ ? kAnyHops : uint8_t{0}});
  work(false);
}

void Marker::addReached(AddressRange range, HolderIndex holder, uint8_t hops) {
  if (!hasUnreached()) return;
  isDoubting_ |= hops != 0;
  current_.hops = hops != 0 ? hops + 1 : 0;
  push({range.start, range.bytes, nullptr, 0}, holder, false);
  current_.hops = 0;
  if (queueEnd_ - queueStart_ > kQueueLength / 2) drain();
}

void Marker::resume() {
  for (const Work& work : paused_) addReached({work.start, work.end - work.start}, work.holder, kAnyHops);
  drain();
  isDoubting_ = false;
  for (const Work& work : doubtful_) addReached({work.start, kWord}, work.holder, 0);
  drain();
}

bool Marker::addVariables(AddressRange range, HolderIndex holder, Memory memory) {
  const size_t before = putOff_.size();
  isInVariables_ = true;
  addRoot(range, holder, memory);
  isInVariables_ = false;
  return putOff_.size() > before;
}

void Marker::followInnerPointers() {
  HolderIndex last = UINT32_MAX;
  for (const Work& word : putOff_) {
    // A group of pointers must be a rising range of offsets.
    if (exchange(last, word.holder) != word.holder) holders[word.holder].lastChild = 0;
    addRoot({word.start, kWord}, word.holder);
  }
  putOff_.resize(0);
  drain();
}

void Marker::drain() { work(true); }

void Marker::countLost(const Block& block) {
  Lost& lost = lost_[block.tally()];
  lost.count++;
  lost.bytes += block.bytes;
}

void Marker::giveUpOnMappings() {
  HolderNode node{};
  node.kind = HolderKind::Mapping;
  const HolderIndex holder = holders.add(node);
  mapped.forEach([&](const Block& block) {
    if (block.mark() != Mark::Unreached) return;
    mapped.markReached(block);
    countLost(block);
    push(block, holder, false);
  });
  drain();
  holders.dropIfEmpty(holder);
}

void Marker::follow(const Block& leader) {
  leader_ = leader;
  push(leader, 0, false);
  work(true);
}

// Which block leads is known only when all have been seen, so the followers are charged in a second pass.
void Marker::writeLost(Ref scan) {
  custom.forEach([&](const Block& block) {
    // A sampled object may only be waiting in one of CPython's free lists.
    if (block.mark() == Mark::Unreached && block.weight() == 1) countLost(block);
  });
  const BlockIndex none;
  const BlockIndex& blocks = heap.unreachedCount() > 0 ? heap : none;
  pass_ = Pass::FindLeaders;
  blocks.forEach([&](const Block& block) {
    if (block.mark() != Mark::Unreached) return;
    block.setMark(Mark::Leader);
    follow(block);
  });
  pass_ = Pass::ChargeLeaders;
  blocks.forEach([&](const Block& block) {
    if (block.mark() != Mark::Leader) return;
    countLost(block);
    if (followers_ > 0) follow(block);
  });
  for (const auto& [tally, lost] : lost_) {
    const LostBlocksRecord record{{},
                                  scan,
                                  process.capture.at<TallyRecord>(tally).site,
                                  lost.count,
                                  lost.bytes,
                                  lost.indirectCount,
                                  lost.indirectBytes,
                                  lost.followerBytes};
    if (process.capture.append(record) == 0) giveUp(ScanOutcome::NoMemory);
  }
}

void Marker::writeInnerPointers(Ref scan) {
  for (const auto& [tally, count] : innerPointers_) {
    const InnerPointersRecord record{{}, scan, process.capture.at<TallyRecord>(tally).site, count};
    if (process.capture.append(record) == 0) giveUp(ScanOutcome::NoMemory);
  }
}

}  // namespace tidemark::scan
