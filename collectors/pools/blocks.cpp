#include "pools/blocks.h"

#include "core/ledger/recorder.h"
#include "pools/context.h"
#include "pools/driver.h"
#include "pools/phases.h"
#include "pools/pool.h"

namespace tidemark::pools {
namespace {

constexpr uint32_t kLoggedBlocks = 20'000;
constexpr size_t kDetailedFailures = 64;

// One pool may serve another, and so share its addresses. Those are multiples of 256.
uint64_t keyOf(const Event& event) { return event.address + event.device * 2UL + static_cast<uint64_t>(event.owner); }

Ref siteOf(Ref tally) { return process.capture.at<TallyRecord>(tally).site; }

// The calling thread's request, with the state locked.
class Request : Scoped {
 public:
  Request(Thread& thread, const Event& event, const Registers& caller)
      : context(contextOf(findStack(thread, caller))),
        tally(tallyOfStack(context.stack, gaugeIndex(Space::Pool, event.device))),
        held_(state->lock) {
    if (held_ && tally != 0) pool = findPool(event, true);
    if (pool == nullptr) {
      noteLoss();
      return;
    }
    notePlaceOfAllocation(thread.index, siteOf(tally), context.moduleClass != 0);
    const Ref site = state->sites.obtain(uint64_t{tally} << 8 | static_cast<uint64_t>(event.owner), [&] {
      return process.capture.append(
          PoolSiteRecord{{}, siteOf(tally), pool->ref, 0, context.moduleClass, context.autogradNode});
    });
    if (site != 0) process.capture.at<PoolSiteRecord>(site).phase = state->phaseRecord;
  }

  const Context context;
  const Ref tally;
  Pool* pool = nullptr;

 private:
  const Held held_;
};

// Returns the pool's record if the device is to be sampled now.
PoolRecord* allocate(const Event& event, const Registers& caller) {
  const Visit visit;
  if (!visit || load(process.pauses) != 0 || startState() == nullptr) return nullptr;
  const Request request(visit.thread(), event, caller);
  if (request.pool == nullptr) return nullptr;
  LiveBlock block{event.bytes, state->nextTime(), request.tally, 0, 1, visit.thread().index};
  if (state->loggedBlocks < kLoggedBlocks) {
    state->loggedBlocks++;
    block.logged = logBlock(event.address, block, event.owner == PoolOwner::Cupy ? "cupy" : "pytorch", -1);
  }
  addBlock(visit.thread(), Space::Pool, keyOf(event), block);
  addToPool(*request.pool, event, siteOf(request.tally), block.time);

  PoolRecord* record = request.pool->record;
  if (!state->hasStepped || record->sampleTime != 0) return nullptr;
  record->sampleTime = block.time;
  return record;
}

}  // namespace

void onAllocated(const Event& event) {
  const KeepErrno keep;
  if (PoolRecord* record = allocate(event, TM_CALLER)) {
    const DeviceMemory memory = askDriver(event.device);
    record->freeBytes = memory.freeBytes;
    store(record->totalBytes, memory.totalBytes);
  }
}

void onFreed(const Event& event) {
  const Visit visit(Visit::kIfRecording);
  if (!visit || load(state) == nullptr) return;
  const Held held(state->lock);
  Pool* pool = held ? findPool(event, false) : nullptr;
  if (pool != nullptr && takeFromPool(*pool, event)) removeBlock(visit.thread(), Space::Pool, keyOf(event));
}

void onRefused(const Event& event) {
  const KeepErrno keep;
  if (const Visit visit; !visit || startState() == nullptr) return;
  const DeviceMemory memory = askDriver(event.device);
  const Visit visit;
  if (!visit) return;
  const Request request(visit.thread(), event, TM_CALLER);
  if (request.pool == nullptr) return;
  countFailure(request.tally, event.bytes);
  if (state->failures.count() == kDetailedFailures) return;
  state->failures.obtain(request.tally, [&] {
    Pool& pool = *request.pool;
    pool.lastFailureTime = state->nextTime();
    return process.capture.append(PoolFailureRecord{{},
                                                    pool.ref,
                                                    siteOf(request.tally),
                                                    pool.lastFailureTime,
                                                    event.bytes,
                                                    pool.used,
                                                    event.reserved,
                                                    memory.totalBytes,
                                                    memory.freeBytes});
  });
}

void onReserved(const Event& event) {
  const Visit visit;
  if (!visit || startState() == nullptr) return;
  const Held held(state->lock);
  if (const Pool* pool = held ? findPool(event, true) : nullptr) {
    process.capture.append(PoolSegmentRecord{{}, pool->ref, event.address, state->nextTime()});
  }
}

}  // namespace tidemark::pools
