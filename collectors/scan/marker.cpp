#include "scan/marker.h"

namespace tidemark::scan {
namespace {

constexpr uintptr_t kPageBytes = HeapIndex::kPageBytes;
constexpr uint64_t kLargeBytes = 32 << 10;
constexpr uintptr_t kWord = sizeof(uintptr_t);

}  // namespace

void Marker::start(bool onlyOwnPages) {
  heap.build();
  unreached_ = heap.blockCount();
  pages.open(onlyOwnPages);
  queue_.resize(kQueueLength);
}

TM_INLINE void Marker::push(const Block& block, HolderIndex holder, bool isOwn) {
  if (block.bytes < kWord) return;
  __builtin_prefetch(reinterpret_cast<const void*>(block.start));
  const Work work{block.start, block.start + block.bytes, holder, Memory::Plain, isOwn, block.bytes >= kLargeBytes};
  if (TM_LIKELY(queueEnd_ - queueStart_ < kQueueLength)) {
    queue_[queueEnd_++ % kQueueLength] = work;
  } else {
    stack_.add(work);
  }
}

TM_INLINE void Marker::reach(const Block& block, uintptr_t slot) {
  const Mark mark = block.mark();
  if (TM_LIKELY(pass_ == Pass::Roots)) {
    if (mark != Mark::Unreached) return;
    heap.markReached(block);
    unreached_--;
    HolderIndex holder = current_.holder;
    if (TM_UNLIKELY(current_.isOwn) && holders[holder].hasFields) holder = holders.childOf(holder, slot, block);
    holders.count(holder, block);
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

TM_INLINE void Marker::read(uintptr_t start, uintptr_t end) {
  const uintptr_t lowest = heap.lowest();
  const uintptr_t span = heap.span();
  for (uintptr_t slot = roundUp(start, kWord); slot + kWord <= end; slot += kWord) {
    const uintptr_t word = *reinterpret_cast<const uintptr_t*>(slot);
    if (TM_LIKELY(word - lowest > span) || !heap.mayBeUnreached(word)) continue;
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
    HeapIndex::forEachIn(start, blocksOf(Space::Heap).bucketsAt(start), [&](const Block& block) {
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
  while (pass_ != Pass::Roots || unreached_ > 0) {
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
}

void Marker::addRoot(AddressRange range, HolderIndex holder, Memory memory) {
  if (!hasUnreached() || range.bytes == 0) return;
  const bool isLarge = range.bytes >= kLargeBytes || memory == Memory::WithBlocks;
  stack_.add({range.start, range.start + range.bytes, holder, memory, true, isLarge});
  work(false);
}

void Marker::drain() { work(true); }

void Marker::follow(const Block& leader) {
  leader_ = leader;
  push(leader, 0, false);
  work(true);
}

// Which block leads is known only when all have been seen, so the followers are charged in a second pass.
void Marker::writeLost(Ref scan) {
  if (!hasUnreached()) return;
  pass_ = Pass::FindLeaders;
  HeapIndex::forEach([&](const Block& block) {
    if (block.mark() != Mark::Unreached) return;
    block.setMark(Mark::Leader);
    follow(block);
  });
  pass_ = Pass::ChargeLeaders;
  HeapIndex::forEach([&](const Block& block) {
    if (block.mark() != Mark::Leader) return;
    Lost& lost = lost_[block.tally()];
    lost.count++;
    lost.bytes += block.bytes;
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

}  // namespace tidemark::scan
