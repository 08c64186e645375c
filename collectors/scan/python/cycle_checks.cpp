#include "scan/python/cycle_checks.h"

#include "core/counters/mappings.h"
#include "core/kernel.h"
#include "scan/python/interpreter.h"
#include "scan/scan.h"

namespace tidemark::scan {
namespace {

constexpr uint64_t kFirstCheckBytes = 24 << 20;
// A check is due whenever the heap has risen by an eighth.
constexpr uint64_t kRisePerCheck = 8;
// The checks may take a hundredth of the run, and for each byte of the heap a part of what its page fault takes.
constexpr uint64_t kRunPerCheck = 100;
constexpr uint64_t kBytesPerNs = 5;
constexpr uint64_t kLeastNs = 15'000'000;
// They may take this many times more once there is a sign of much garbage.
constexpr uint64_t kSuspectedFactor = 10;
constexpr uint64_t kForcedNs = 3600'000'000'000;

bool isMuch(uint64_t garbageBytes, uint64_t heapBytes) {
  return garbageBytes >= greater(heapBytes / 8, kFirstCheckBytes / 2);
}

// Until a check has been timed, the arenas of small objects tell what it will take.
uint64_t expectedNs() {
  constexpr uint64_t kArenaBytes = 1 << 20;
  constexpr uint64_t kNsPerByte = 3;
  const RecursionGuard guard(RecursionGuard::kIfRecording);
  return guard ? bytesInSmallMappings(kArenaBytes) * kNsPerByte : 0;
}

uint64_t runNsAt(uint64_t nowNs) { return nowNs - process.capture.writer().startMonotonicNs; }

// Of the allocation that this thread has just made.
bool wasForImport() {
  const RecursionGuard guard(RecursionGuard::kIfRecording);
  return guard && guard.thread().python.isImporting();
}

}  // namespace

bool isWorthAnotherWalk() {
  const uint64_t runNs = runNsAt(kernel::monotonicNs());
  return settings.scan == ScanSetting::Always || load(process.scans.cycles.lastRiseNs) >= runNs / 2 ||
         expectedNs() <= kLeastNs + runNs / kRunPerCheck;
}

void checkCyclesIfRisen() {
  noticeCollections();
  CycleChecks& checks = process.scans.cycles;
  const uint64_t live = liveBytes();
  const uint64_t due = load(checks.dueBytes);
  if (TM_LIKELY(live < greater(due, kFirstCheckBytes)) || isInCollector() || !mayScanNow()) return;
  if (interpreter.isCollecting(interpreter.state) || !compareAndSwap(checks.dueBytes, due, live + live / kRisePerCheck))
    return;
  const uint64_t earlierBytes = exchange(checks.lastBytes, live);
  const uint64_t startNs = kernel::monotonicNs();
  const uint64_t runNs = runNsAt(startNs);
  if (!wasForImport()) store(checks.lastRiseNs, runNs);
  const uint64_t earnedNs =
      (kLeastNs + runNs / kRunPerCheck + live / kBytesPerNs) * (checks.isSuspected ? kSuspectedFactor : 1);
  const uint64_t neededNs = checks.neededNs != 0 ? checks.neededNs : expectedNs();
  const bool isForced = settings.scan == ScanSetting::Always;
  if (checks.areOver || (!isForced && earnedNs < checks.spentNs + neededNs)) return;

  CycleCheck check{isForced ? kForcedNs : earnedNs - checks.spentNs, earlierBytes, 0, ScanOutcome::Forbidden};
  runHere(ScanCause::Request, &check);
  const uint64_t tookNs = kernel::monotonicNs() - startNs;
  checks.spentNs += tookNs;
  checks.neededNs = check.outcome == ScanOutcome::OutOfTime ? 2 * tookNs : tookNs + tookNs / 4;
  checks.isSuspected |= isMuch(check.garbageBytes, live);
  checks.areOver = check.outcome != ScanOutcome::Complete && check.outcome != ScanOutcome::OutOfTime;
}

// After the first collection that frees much, the next rise is checked too, although it makes no new peak.
void noticeCollections() {
  CycleChecks& checks = process.scans.cycles;
  const uint64_t before = load(checks.bytesBeforeCollection);
  if (TM_LIKELY(interpreter.isCollecting(interpreter.state) == (before != 0))) return;
  const uint64_t live = liveBytes();
  store(checks.bytesBeforeCollection, before == 0 ? live : 0);
  if (before <= live || !isMuch(before - live, checks.lastBytes) || exchange(checks.isSuspected, true)) return;
  store(checks.lastBytes, before);
  store(checks.dueBytes, live + (before - live) / 2);
}

}  // namespace tidemark::scan
