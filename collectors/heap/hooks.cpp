#include "heap/hooks.h"

#include "core/ledger/block_search.h"
#include "core/process/give_way.h"

namespace tidemark {
namespace {

constexpr uint64_t kLoggedBytes = kLargeBlockBytes;

TM_INLINE uint64_t addressOf(const void* block) { return reinterpret_cast<uintptr_t>(block); }
TM_INLINE bool isIgnored() { return TM_UNLIKELY((local.unrecorded | load(process.pauses)) != 0); }
// After its block was counted, which may begin a new step of the history.
TM_INLINE void countCall(Thread& thread, Call call, uint64_t weight) {
  thread.record->calls[static_cast<size_t>(call)] += weight;
}

// Returns the site's tally, or 0.
template <Lane kLane = Lane::General>
TM_INLINE Ref enterBlock(Thread& thread, Space space, const void* block, Request request, const Registers& caller) {
  blocksOf(space).prefetch(addressOf(block));
  const Ref tally = tallyOfCaller(thread, space, caller);
  if (TM_UNLIKELY(tally == 0)) return 0;
  LiveBlock live{request.bytes, now(), tally, 0, request.weight, thread.index};
  if (kLane == Lane::General && request.bytes >= kLoggedBytes) {
    live.logged = logHostBlock(thread, addressOf(block), live);
    if (space == Space::Heap) indexLargeBlock({addressOf(block), request.bytes});
  }
  if (TM_UNLIKELY(!insertBlock<kLane>(thread, space, addressOf(block), live))) return 0;
  countAllocation<kLane>(thread, live);
  return tally;
}

// A site that has just allocated a larger block, and now frees an older one, does realloc by hand.
TM_INLINE void detectCopy(Thread& thread, uint64_t address, const LiveBlock& freed) {
  RecentBlock& recent = recentOf(thread, freed.tally);
  if (TM_UNLIKELY((recent.tally == freed.tally) & (recent.bytes > freed.bytes)) && recent.address != address) {
    countResize(thread, freed.tally, OpenTally::Resize::Copied, freed.bytes, recent.bytes, freed.weight);
  }
  recent.tally = 0;
}

TM_COLD void noteFailure(Request request, const Registers& caller) {
  const bool isRetry = hookLocal.retryAt - caller.sp < 1024 && request.bytes - hookLocal.retryBytes < kLoggedBytes &&
                       (hookLocal.retryCode.contains(caller.pc) || real.collector.contains(caller.pc));
  if (isRetry || hookLocal.expectsFailure || request.bytes == 0 || !settings.heap || isIgnored()) return;
  const Visit visit;
  if (!visit) return countLateFailure(request.bytes), Visit::miss();
  countFailure(findTally(visit.thread(), Space::Heap, caller), request.bytes);
}

TM_COLD void deferAllocation(Space space, const void* block, Request request, uintptr_t pc) {
  Visit::defer({addressOf(block), request.bytes, pc, request.weight, space, request.call});
}

TM_COLD void deferFree(Space space, const void* block, Call call) {
  Visit::defer({addressOf(block), 0, 0, 0, space, call});
}

}  // namespace

bool makeRoom(size_t bytes, const Registers& caller) {
  if (bytes == 0) return false;
  if (freeInheritedTables(bytes)) return true;
  if (!isInTheWay(bytes)) return false;
  if (const Visit visit(Visit::kIfRecording); visit) expectFailure(findTally(visit.thread(), Space::Heap, caller));
  giveWay();
  return true;
}

template <Lane kLane>
void noteAllocation(void* block, Request request, const Registers& caller) {
  if (TM_UNLIKELY(block == nullptr)) return noteFailure(request, caller);
  if (TM_UNLIKELY(request.weight == 0) || isIgnored()) return;
  if (kLane == Lane::General) markSampled(block, 1);
  if (kLane != Lane::General) request.weight = 1;
  const Visit visit;
  if (!visit) return deferAllocation(Space::Heap, block, request, caller.pc);
  Thread& thread = visit.thread();
  const Ref tally = enterBlock<kLane>(thread, Space::Heap, block, request, caller);
  countCall(thread, request.call, request.weight);
  recentOf(thread, tally) = {tally, addressOf(block), request.bytes};
}

template <Lane kLane>
Freed noteFree(void* block, Call call) {
  {
    const Visit visit(Visit::kIfRecording);
    if (!visit) return deferFree(Space::Heap, block, call), Freed{};
    LiveBlock live;
    if (TM_LIKELY(blocksOf(Space::Heap).remove<kLane>(addressOf(block), live))) {
      if (kLane == Lane::General) markSampled(block, -1);
      countRelease<kLane>(visit.thread(), live, live.bytes * live.weight, true, now());
      countCall(visit.thread(), call, live.weight);
      detectCopy(visit.thread(), addressOf(block), live);
      return {live.bytes, live.weight};
    }
  }
  return kLane != Lane::General ? noteFree(block, call) : Freed{};
}

template void noteAllocation<Lane::OneThread>(void*, Request, const Registers&);
template void noteAllocation<Lane::Threads>(void*, Request, const Registers&);
template void noteAllocation<Lane::General>(void*, Request, const Registers&);
template Freed noteFree<Lane::OneThread>(void*, Call);
template Freed noteFree<Lane::Threads>(void*, Call);
template Freed noteFree<Lane::General>(void*, Call);

Released detachBlock(void* block) {
  Released released{};
  if (block == nullptr || skipsFree(block)) return released;
  const Visit visit(Visit::kIfRecording);
  released.found = visit && blocksOf(Space::Heap).remove(addressOf(block), released.block);
  return released;
}

void noteResize(void* old, const Released& released, void* block, Request request, const Registers& caller) {
  const bool failed = block == nullptr && request.bytes != 0;
  const bool allocates = block != nullptr && request.weight != 0 && !isIgnored();
  if (failed) noteFailure(request, caller);
  if (!allocates && !released.found && (old == nullptr || skipsFree(old))) return;
  if (allocates) markSampled(block, 1);
  const Visit visit(allocates ? Visit::kStartRecording : Visit::kIfRecording);
  if (!visit) {
    if (old != nullptr && !failed) deferFree(Space::Heap, old, Call::Free);
    if (allocates) deferAllocation(Space::Heap, block, request, caller.pc);
    return;
  }
  Thread& thread = visit.thread();
  const LiveBlock& before = released.block;
  if (released.found && failed) insertBlock(thread, Space::Heap, addressOf(old), before);
  if (released.found && !failed) {
    markSampled(old, -1);
    countRelease(thread, before, before.bytes * before.weight, true, now());
  }
  const Ref tally = allocates ? enterBlock(thread, Space::Heap, block, request, caller) : 0;
  countCall(thread, request.call, request.weight);
  if (tally == 0 || !released.found) return;
  const auto how = block == old ? OpenTally::Resize::InPlace : OpenTally::Resize::Moved;
  countResize(thread, tally, how, before.bytes, request.bytes, greater(request.weight, before.weight));
}

void noteCustomAllocation(const void* block, uint64_t bytes, const Registers& caller) {
  if (isIgnored()) return;
  const Request request{bytes, 1, Call::Malloc};
  const Visit visit;
  if (!visit) return block != nullptr ? deferAllocation(Space::Custom, block, request, caller.pc) : Visit::miss();
  if (block == nullptr) return countFailure(findTally(visit.thread(), Space::Custom, caller), bytes);
  enterBlock(visit.thread(), Space::Custom, block, request, caller);
}

void noteCustomFree(const void* block) {
  const Visit visit(Visit::kIfRecording);
  if (!visit) return deferFree(Space::Custom, block, Call::Free);
  removeBlock(visit.thread(), Space::Custom, addressOf(block));
}

void noteLoaderFree(void* block) {
  if (const Visit visit(Visit::kIfRecording); visit && block != nullptr) onLoaderFree(block);
}

void InAllocator::addTime(uint64_t counted, int64_t weight) {
  if (local.thread == nullptr || !local.thread->attached || isBusy()) return;
  const Visit visit(Visit::kIfRecording);
  if (!visit) return;
  // A sample in which the thread lost its CPU would otherwise stand for many such calls.
  constexpr int64_t kLongestUsual = 1 << 17;
  const auto time = static_cast<int64_t>(counted - process.timerCost);
  const int64_t usual = lesser(time, kLongestUsual);
  visit.thread().record->allocatorTicks += (usual * weight + time - usual) / (1 << kCounterShift);
}

}  // namespace tidemark
