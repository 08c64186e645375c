#include "core/counters/stack_use.h"

#include "core/counters/recorder.h"
#include "core/counters/sites.h"

namespace tidemark {
namespace {

constexpr size_t kDepthRecordedAlways = 4096;

// Whether a new deepest stack of `bytes` has its frames recorded. In a long descent, that is only now and then.
bool isWorthRecording(const Thread& thread, uint64_t bytes) {
  return thread.unwinder.depth() <= kDepthRecordedAlways || bytes > thread.recordedStackBytes + bytes / 64;
}

}  // namespace

// The total is always exact.
void recordDeepestStack(Thread& thread) {
  const uint64_t bytes = thread.unwinder.stackBytes();
  const uint64_t before[kStackCounters] = {thread.record->stackBytes, thread.record->deepestStack};
  reachTime(thread, now());
  thread.history.keep(thread.recordRef, thread.record->stackStamp, before, kStackCounters);
  if (isWorthRecording(thread, bytes)) {
    const Held held(process.tables);
    const Ref node = held ? thread.unwinder.sizedNode() : 0;
    if (node == 0) return noteLoss();
    thread.record->deepestStack = node;
    thread.recordedStackBytes = bytes;
  }
  thread.record->stackBytes = bytes;
}

// A walk checks every frame, so a long descent is walked only now and then. Its bytes are still exact.
void noteDescent(const Registers& caller) {
  const RecursionGuard guard;
  if (!guard) return;
  Thread& thread = guard.thread();
  thread.record->stackExact = 1;
  const uint64_t further = thread.lowestSp - caller.sp;
  const uint64_t bytes = thread.record->stackBytes + further;
  const bool isStep = thread.lowestSp != UINTPTR_MAX && further < bytes / 64;
  thread.lowestSp = caller.sp;
  if (isStep && !isWorthRecording(thread, bytes)) {
    thread.record->stackBytes = bytes;
  } else if (walkStack(thread, caller)) {
    if (thread.unwinder.stackBytes() > thread.record->stackBytes) recordDeepestStack(thread);
    // On a signal's or a coroutine's stack, the address says nothing of the depth.
    thread.lowestSp = caller.sp - (thread.record->stackBytes - thread.unwinder.stackBytes());
  }
}

}  // namespace tidemark
