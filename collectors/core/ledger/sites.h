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

// Stands in `tallies` for a stack through the hidden library. No record lies there.
inline constexpr Ref kHiddenTally = 1;

Ref tallyOfWalk(Thread& thread, Space space, uint64_t pythonHash, uint64_t key);
TM_COLD void recordDeepestStack(Thread& thread);

// It notes the loss itself, since a hidden stack gives 0 too.
TM_INLINE Ref tallyOfCaller(Thread& thread, Space space, Registers caller) {
  if (TM_UNLIKELY(!thread.unwinder.walk(caller))) return noteLoss(), 0;
  if (TM_UNLIKELY(thread.unwinder.stackBytes() > thread.record->stackBytes)) recordDeepestStack(thread);
  const uint64_t pythonHash = thread.python.walk();
  const uint64_t key =
      mixHash(thread.unwinder.hash() + pythonHash, uint64_t{load(process.phase)} << 8 | static_cast<uint64_t>(space));
  Ref tally = sites.tallies.find(key);
  if (TM_LIKELY(tally > kHiddenTally)) return tally;
  if (tally == 0) tally = tallyOfWalk(thread, space, pythonHash, key);
  if (tally == 0) noteLoss();
  return tally != kHiddenTally ? tally : 0;
}

// For the hooks that are not hot.
Ref findTally(Thread& thread, Space space, const Registers& caller);
api::Stack findStack(Thread& thread, const Registers& caller);
bool walkStack(Thread& thread, const Registers& caller);
Ref tallyOfStack(api::Stack stack, unsigned gauge);
// The stack of a deferred event is gone, but for its caller.
Ref tallyInHandler(Space space, uintptr_t pc);

void countFailure(Ref tally, uint64_t bytes);
void startPhase(const char* name);

}  // namespace tidemark
