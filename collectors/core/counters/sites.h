// From a stack to the shared tally of its site. These return 0 if the site could not be recorded.
#pragma once
#include "core/api.h"
#include "core/process/thread.h"

namespace tidemark {

struct Sites {
  WordMap tallies;                       // By stack, gauge and phase.
  alignas(kCacheLine) WordMap failures;  // By tally.
  uint32_t phaseChanges;
  const char* hiddenLibrary;
};

inline PerProcess<Sites> sites;

inline uint64_t wordOf(api::Stack stack) { return uint64_t{stack.native} << 32 | stack.python; }
inline api::Stack stackOf(uint64_t word) { return {static_cast<Ref>(word >> 32), static_cast<Ref>(word)}; }

Ref tallyByWalking(Thread& thread, Space space, const Registers& caller, uint64_t callerKey);
Ref tallyByPrediction(Thread& thread, Space space, const Registers& caller, uint64_t callerKey);

// All that decides a stack and is not among its checks. `use` is a space, or tells another use apart from those.
TM_INLINE uint64_t keyOfCaller(Thread& thread, unsigned use, const Registers& caller) {
  thread.python.findThread();
  thread.callerBp = caller.bp;
  const uint64_t context = uint64_t{load(process.phase)} << 32 | load(stackTable.unloads) << 3 | use;
  return hashPair(caller.pc, caller.sp) + context * 0x9e3779b97f4a7c15;
}

// It notes the loss itself, since a hidden stack gives 0 too.
TM_INLINE Ref tallyOfCaller(Thread& thread, Space space, const Registers& caller) {
  const uint64_t key = keyOfCaller(thread, static_cast<unsigned>(space), caller);
  if (TM_UNLIKELY(thread.predictor.isOpen())) return tallyByPrediction(thread, space, caller, key);
  const Ref tally = thread.stackCache.find(key);
  return TM_LIKELY(tally != 0) ? tally : tallyByWalking(thread, space, caller, key);
}

// For the hooks that are not hot.
Ref findTally(Thread& thread, Space space, const Registers& caller);
api::Stack findStack(Thread& thread, const Registers& caller);
bool walkStack(Thread& thread, const Registers& caller);
// `range` is a text that stands in for the phase.
Ref tallyOfStack(api::Stack stack, unsigned gauge, Ref range = 0);
// The stack of a deferred event is gone, but for its caller.
Ref tallyInHandler(Space space, uintptr_t pc);

// A Failure record whose count is still 0.
Ref appendFailure(Ref tally);
void countFailure(Ref tally, uint64_t bytes);
void startPhase(const char* name);

}  // namespace tidemark
