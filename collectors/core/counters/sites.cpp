#include "core/counters/sites.h"

#include "core/counters/linked_allocators.h"
#include "core/counters/recorder.h"
#include "core/counters/short_stacks.h"
#include "core/counters/stack_use.h"
#include "core/loader/modules.h"
#include "core/process/startup.h"

namespace tidemark {
namespace {

static_assert(sizeof(TallyRecord) == 2 * kCacheLine);

// They are reserved several at a time, since aligning each would waste a fifth of its size.
Placed<TallyRecord> takeTally() {
  if (sites.spareCount == 0) {
    const size_t wanted = lesser(sites.tallies.count() / 16 + 1, sizeof sites.spareTallies / sizeof(Ref));
    while (sites.spareCount < wanted) {
      const Ref spare = process.capture.reserve<TallyRecord>(0, kCacheLine).ref;
      if (spare == 0) break;
      sites.spareTallies[sites.spareCount++] = spare;
    }
    if (sites.spareCount == 0) return {};
  }
  const Ref ref = sites.spareTallies[--sites.spareCount];
  return {&process.capture.at<TallyRecord>(ref), ref};
}

Ref makeTally(api::Stack stack, unsigned gauge, Ref phase) {
  if (gauge == kMaxGauges) return 0;
  const unsigned allocator = InLinkedHook::number();
  const Ref name = allocator != 0 ? internText(linkedAllocators.byNumber[allocator].name) : 0;
  const Ref site = process.capture.append(
      SiteRecord{{}, load(gauges.refs[gauge]), stack.native, stack.python, phase, now(), name, allocator});
  const Placed<TallyRecord> tally = site != 0 ? takeTally() : Placed<TallyRecord>{};
  if (!tally) return 0;
  tally->site = site;
  tally->gaugeIndex = gauge;
  tally->minSize = tally->minLifetime = UINT64_MAX;
  return tally.publish();
}

uint64_t keyOf(api::Stack stack, unsigned gauge, Ref phase) {
  return mixHash(mixHash(4, wordOf(stack)), uint64_t{InLinkedHook::number()} << 40 | uint64_t{phase} << 8 | gauge);
}

TM_INLINE uint64_t keyOf(uint64_t stackHash, Space space) {
  return mixHash(stackHash, uint64_t{InLinkedHook::number()} << 40 | uint64_t{load(process.phase)} << 8 |
                                static_cast<uint64_t>(space));
}

// After the native walk, which may be the one that discovers Python.
TM_INLINE uint64_t walkPython(Thread& thread) {
  thread.python.findThread();
  return thread.python.walk();
}

api::Stack nodesOfWalk(Thread& thread, uint64_t pythonHash) {
  const api::Stack stack{thread.unwinder.node(), pythonHash != 0 ? thread.python.node(pythonHash) : 0};
  return pythonHash != 0 && stack.python == 0 ? api::Stack{} : stack;
}

bool isHidden(Ref node) {
  for (; load(sites.hiddenLibrary) != nullptr && node != 0; node = process.capture.at<NodeRecord>(node).parent) {
    if (isHiddenModule(moduleOfFrame(process.capture.at<NodeRecord>(node).frame))) return true;
  }
  return false;
}

TM_NOINLINE Ref tallyOfWalk(Thread& thread, Space space, uint64_t pythonHash, uint64_t key) {
  if (pythonHash != 0) onPythonRunning();
  const Held held(process.tables);
  if (!held) return 0;
  return sites.tallies.obtain(key, [&]() -> Ref {
    const api::Stack stack = nodesOfWalk(thread, pythonHash);
    if (stack.native == 0) return 0;
    if (isHidden(stack.native)) return kHiddenTally;
    const unsigned gauge = gaugeIndex(space, -1);
    // Several instructions of one Python line make one site.
    return pythonHash != 0 ? internTally(stack, gauge) : makeTally(stack, gauge, load(process.phase));
  });
}

TM_INLINE Ref tallyOfWholeStack(Thread& thread, Space space, uint64_t pythonHash) {
  const uint64_t key = keyOf(thread.unwinder.hash() + pythonHash, space);
  const Ref known = sites.tallies.find(key);
  return known != 0 ? known : tallyOfWalk(thread, space, pythonHash, key);
}

Check* copyNativeChecks(Thread& thread, Check* end, const Check* limit) {
  if (thread.unwinder.neededBp()) *end++ = {&thread.callerBp, thread.callerBp};
  return thread.unwinder.copyChecks(end, limit);
}

// PyTorch's hooks walk the Python stack at each operator, so its hash is cheaper than checks of its own would be.
TM_INLINE uint64_t predictorKey(uint64_t callerKey, uint64_t pythonHash) { return mixHash(callerKey, pythonHash); }

TM_NOINLINE void addTransition(Thread& thread, uint64_t key, uint64_t result) {
  Check* const first = thread.predictor.draft();
  if (const Check* end = copyNativeChecks(thread, first, first + StackPredictor::kMaxChecks))
    thread.predictor.add(key, end - first, result);
}

api::Stack stackByWalking(Thread& thread, const Registers& caller) {
  if (!walkStack(thread, caller)) return {};
  const uint64_t pythonHash = walkPython(thread);
  const api::Stack known{static_cast<Ref>(stackTable.nodes.find(thread.unwinder.hash())),
                         pythonHash != 0 ? static_cast<Ref>(stackTable.nodes.find(pythonHash)) : 0};
  if (known.native != 0 && (known.python != 0 || pythonHash == 0)) return known;
  const Held held(process.tables);
  return held && thread.unwinder.findableNode() != 0 ? nodesOfWalk(thread, pythonHash) : api::Stack{};
}

TM_NOINLINE void addToStackCache(Thread& thread, uint64_t key, Ref tally) {
  Check* const first = thread.stackCache.draft();
  if (first == nullptr) return;
  Check* end = copyNativeChecks(thread, first, first + StackCache::kMaxChecks);
  if (end != nullptr) end = thread.python.copyChecks(end, first + StackCache::kMaxChecks);
  if (end != nullptr) thread.stackCache.add(key, end - first, tally);
}

}  // namespace

bool isHiddenModule(Ref module) {
  const char* name = load(sites.hiddenLibrary);
  return name != nullptr && hasInPath(module, name);
}

Ref internTally(api::Stack stack, unsigned gauge, Ref phase) {
  return sites.tallies.obtain(keyOf(stack, gauge, phase), [&] { return makeTally(stack, gauge, phase); });
}

Ref tallyByWalking(Thread& thread, Space space, const Registers& caller, BlockSize size, uint64_t callerKey) {
  if (TM_UNLIKELY(!thread.unwinder.walk(caller))) return countedTally(0);
  if (TM_UNLIKELY(thread.unwinder.stackBytes() > thread.record->stackBytes)) recordDeepestStack(thread);
  const uint64_t pythonHash = walkPython(thread);
  const bool mayBeShort = pythonHash != 0 || size == BlockSize::Small || settings.isGpuCompiler;
  const Ref tally = mayBeShort && isCutShort(thread, pythonHash, size)
                        ? tallyOfShortStack(thread, space, pythonHash, size)
                        : tallyOfWholeStack(thread, space, pythonHash);
  if (TM_UNLIKELY(thread.predictor.isOpen())) {
    if (tally != 0) addTransition(thread, predictorKey(callerKey, pythonHash), tally);
  } else if (tally > kHiddenTally && thread.stackCache.isDue()) {
    addToStackCache(thread, callerKey, tally);
  }
  return countedTally(tally);
}

Ref tallyByPrediction(Thread& thread, Space space, const Registers& caller, BlockSize size, uint64_t callerKey) {
  const auto tally = static_cast<Ref>(thread.predictor.find(predictorKey(callerKey, thread.python.walk())));
  if (TM_UNLIKELY(tally == 0)) return tallyByWalking(thread, space, caller, size, callerKey);
  if (void** memo = thread.predictor.memo(tally); *memo == nullptr) *memo = &process.capture.at<TallyRecord>(tally);
  return countedTally(tally);
}

Ref findTally(Thread& thread, Space space, const Registers& caller) { return tallyOfCaller(thread, space, caller); }

api::Stack findStack(Thread& thread, const Registers& caller) {
  if (!thread.predictor.isOpen()) return stackByWalking(thread, caller);
  const uint64_t callerKey = keyOfCaller(thread, kNoSpace, caller);
  const uint64_t key = predictorKey(callerKey, thread.python.walk());
  if (const uint64_t word = thread.predictor.find(key)) return stackOf(word);
  const api::Stack stack = stackByWalking(thread, caller);
  if (stack.native != 0) addTransition(thread, key, wordOf(stack));
  return stack;
}

bool walkStack(Thread& thread, const Registers& caller) { return thread.unwinder.walk(caller); }

Ref tallyOfStack(api::Stack stack, unsigned gauge, Ref range) {
  if (gauge == kMaxGauges) return 0;
  const Ref phase = range != 0 ? range : load(process.phase);
  if (const Ref tally = sites.tallies.find(keyOf(stack, gauge, phase))) return tally;
  const Held held(process.tables);
  return held ? internTally(stack, gauge, phase) : 0;
}

Ref tallyInHandler(Space space, uintptr_t pc) {
  const Ref frame = placeAt(pc).frame();
  const Held held(process.tables);
  const Ref node = held ? loneFrameNode(frame, Cut::SignalHandler) : 0;
  return node != 0 ? internTally({node, 0}, gaugeIndex(space, -1)) : 0;
}

Ref tallyOfPythonArenas() {
  const Held held(process.tables);
  const Ref frame = held ? cutFrame(Cut::PythonArenas) : 0;
  const Ref node = frame != 0 ? internNode(0, frame) : 0;
  const Ref tally = node != 0 ? internTally({node, 0}, gaugeIndex(Space::Mmap, -1)) : 0;
  store(sites.pythonArenas, tally);
  return tally;
}

Ref appendFailure(Ref tally) {
  const TallyRecord& counters = process.capture.at<TallyRecord>(tally);
  const int64_t live = load(process.capture.at<GaugeRecord>(gauges.refs[counters.gaugeIndex]).live);
  return process.capture.append(FailureRecord{{}, counters.site, 0, now(), 0, live});
}

void countFailure(Ref tally, uint64_t bytes) {
  const Held held(process.tables);
  const Ref ref = !held || tally == 0 ? 0 : sites.failures.obtain(tally, [&] { return appendFailure(tally); });
  if (ref == 0) return noteLoss();
  auto& failure = process.capture.at<FailureRecord>(ref);
  failure.maxBytes = greater(failure.maxBytes, bytes);
  failure.count++;
  calibrateClock();  // The program is likely to die next.
}

void startPhase(const char* name) {
  constexpr uint32_t kMaxChanges = 1 << 20;
  const Held held(process.tables);
  if (!held) return;
  const Ref phase = name != nullptr && *name != 0 ? internText(name) : 0;
  if (exchange(process.phase, phase) == phase) return;
  if (isBusy()) local.thread->clock.readExactly();
  if (++sites.phaseChanges > kMaxChanges) return notice("phases-unlogged", "");
  if (process.capture.append(PhaseRecord{{}, phase, now()}) == 0) noteLoss();
}

}  // namespace tidemark
