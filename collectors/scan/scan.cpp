#include "scan/scan.h"

#include <sys/resource.h>

#include "core/process/clock.h"
#include "core/process/fork.h"
#include "scan/dead_memory.h"
#include "scan/parked_threads.h"
#include "scan/python/python_scan.h"
#include "scan/requests.h"
#include "scan/roots.h"
#include "scan/task.h"

namespace tidemark::scan {
namespace {

constexpr size_t kReservedBytes = 6 << 20;
constexpr size_t kReservedForNames = 8 << 20;

// The scan that is running. `process.scans.lock` guards it.
struct Scan {
  Ref ref;
  CycleCheck* check;
  bool readsPython;
  bool hasWritten;
};

Scan current{};
uint64_t lastEndNs;

// A step may have a scan of its own and then the detach's, and the two must stay well under 100 ms.
constexpr uint64_t kBriefNs = 30'000'000;
constexpr uint64_t kBriefAtDetachNs = 40'000'000;
constexpr uint64_t kBetweenBriefNs = 500'000'000;

uint64_t allowedNs(ScanCause cause, const CycleCheck* check) {
  if (check != nullptr) return mustBeBrief() ? lesser(check->allowedNs, kBriefNs) : check->allowedNs;
  const uint64_t runNs = kernel::monotonicNs() - process.capture.writer().startMonotonicNs;
  if (settings.scan == ScanSetting::Always || cause == ScanCause::Request) return 3600 * kSecondNs;
  if (mustBeBrief() && cause == ScanCause::Detach) return kBriefAtDetachNs;
  if (mustBeBrief() && cause == ScanCause::Failure) return kBriefNs;
  // That scan only adds the holders which destructors are about to empty.
  if (cause == ScanCause::BeforeDestructors) return greater(kSecondNs / 10, runNs / 50);
  // Whoever sent a signal soon follows it with SIGKILL.
  return greater(2 * kSecondNs, cause == ScanCause::Signal ? lesser(runNs / 10, 8 * kSecondNs) : runNs / 10);
}

[[noreturn]] void finish(Marker& marker) {
  marker.giveUpOnMappings();
  current.hasWritten = true;
  marker.writeLost(current.ref);
  marker.holders.write(current.ref);
  marker.writeInnerPointers(current.ref);
  giveUp(ScanOutcome::Complete);
}

// Python's names may take most of the time, but not all.
[[noreturn]] void scanWithPython(Marker& marker, Array<StoppedThread>& stopped) {
  const uint64_t nowNs = kernel::monotonicNs();
  marker.isQuick = current.check != nullptr;
  marker.holders.onlyPools = task.record->cause == ScanCause::Pool;
  PythonScan objects(marker, marker.isQuick ? task.deadlineNs : nowNs + (task.deadlineNs - nowNs) / 3 * 2);
  if (marker.holders.onlyPools && mustBeBrief()) {
    objects.markTensorsOfVariables();
    if (objects.isOutOfTime()) giveUp(ScanOutcome::OutOfTime);
    marker.holders.write(current.ref), giveUp(ScanOutcome::Complete);
  }
  objects.markBeforeNativeRoots();
  if (marker.isQuick) checkDeadline();
  markFromRoots(marker, stopped);
  objects.markAfterNativeRoots();
  CycleCheckRecord check{};
  check.isRising = marker.isQuick;
  check.time = task.record->time;
  check.earlierBytes = marker.isQuick ? current.check->earlierBytes : 0;
  const bool isForPools = task.record->cause == ScanCause::Pool;
  if (isForPools || (!marker.isQuick && marker.pools.liveBytes() > 0)) {
    check.space = Space::Pool;
    check.liveBytes = marker.pools.liveBytes();
    const uint64_t waitingBytes = objects.writeGarbage(check);
    if (isForPools) current.check->garbageBytes = waitingBytes;
  }
  if (isForPools) marker.holders.write(current.ref), giveUp(ScanOutcome::Complete);
  check.space = Space::Heap;
  check.isRising |= task.record->cause == ScanCause::Failure;
  check.liveBytes = marker.heap.liveBytes();
  const uint64_t garbageBytes = objects.writeGarbage(check);
  if (marker.isQuick) current.check->garbageBytes = garbageBytes, giveUp(ScanOutcome::Complete);
  if (objects.isOutOfTime()) notice("python-names", "");
  finish(marker);
}

[[noreturn]] void scanInTask(Array<StoppedThread>& stopped) {
  stopped.add(askingThread);
  ScanRecord& record = *task.record;
  record.time = now();
  if (!retireYoungBlocks()) giveUp(ScanOutcome::NoMemory);
  record.isLowerBound = !areAllBlocksListed();
  Marker marker;
  marker.start(isForked() && !process.hasForked);
  record.blockCount = marker.heap.blockCount();
  record.liveBytes = marker.heap.liveBytes() + marker.mapped.liveBytes();
  if (current.readsPython) scanWithPython(marker, stopped);
  marker.hasUnreadIntegers = hasInterpreter();
  markFromRoots(marker, stopped);
  finish(marker);
}

rlim_t addressSpaceLimit() {
  rlimit limits[2] = {{RLIM_INFINITY, 0}, {RLIM_INFINITY, 0}};
  kernel::call(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &limits[0]);
  kernel::call(SYS_prlimit64, 0, RLIMIT_DATA, nullptr, &limits[1]);
  return lesser(limits[0].rlim_cur, limits[1].rlim_cur);
}

// A forked worker has all of its parent's objects, and often next to no memory of its own. Its own pool is always
// worth them.
bool isWorthPythonsNames() {
  constexpr uint64_t kLeastBytes = 4 << 20;
  const bool hasPool = load(listPoolBlocks) != nullptr;
  return hasInterpreter() && (!isForked() || hasPool || liveBytes() + liveBytes(Space::Mmap) >= kLeastBytes);
}

// Starting the task is much of what a short process costs. Other threads may hold some of a gauge's bytes back.
bool hasNothingLive() {
  return isSingleThreaded() && liveBytes() + liveBytes(Space::Mmap) + liveBytes(Space::Custom) == 0;
}

void scanOnce(ScanCause cause, const Caller& caller, CycleCheck* check) {
  static ScanRecord unwritten;
  const uint64_t startNs = kernel::monotonicNs();
  if (check != nullptr && !isWorthPythonsNames()) return;
  const bool isWritten = check == nullptr || cause == ScanCause::Pool;
  const Placed<ScanRecord> record =
      isWritten ? process.capture.reserve<ScanRecord>() : Placed<ScanRecord>{&unwritten, 0};
  if (!record) return noteLoss();
  record->cause = cause;
  record->time = now();
  record->outcome = ScanOutcome::Forbidden;
  calibrateClock();
  const uint64_t deadlineNs = startNs + allowedNs(cause, check);
  task = {record.record, deadlineNs, scanInTask};
  current = {record.publish(), check, isWorthPythonsNames(), false};
  askingThread.describeSelf(caller);
  if (!isAllowed() || process.scans.leftPidNamespace) return;
  record->isLowerBound = !areAllBlocksListed();
  if (check == nullptr && hasNothingLive()) return store(record->outcome, ScanOutcome::Complete);
  if (void* reserved = check == nullptr ? exchange(process.scans.reserved, nullptr) : nullptr) unmapSpare(reserved);
  runTask();
  const bool hasFailed = record->outcome == ScanOutcome::Crashed || record->outcome == ScanOutcome::NoMemory;
  if (check != nullptr) {
    check->outcome = record->outcome;
  } else if (hasFailed && !current.hasWritten && exchange(current.readsPython, false)) {
    notice("python-names", "");
    runTask();
  }
  if (record->outcome == ScanOutcome::NoPtrace && process.scans.areOver && allowParking()) {
    task.parksThreads = true;
    runTask();
    endParking();
  }
  store(lastEndNs, kernel::monotonicNs());
  record->durationNs = lastEndNs - startNs;
}

}  // namespace

bool mustBeBrief() { return hasAttacher && settings.scan != ScanSetting::Always; }

bool mayScanNow() { return !mustBeBrief() || kernel::monotonicNs() - load(lastEndNs) >= kBetweenBriefNs; }

uint64_t liveBytes(Space space) {
  const Ref gauge = load(gauges.refs[static_cast<size_t>(space)]);
  return gauge != 0 ? greater<int64_t>(load(process.capture.at<GaugeRecord>(gauge).live), 0) : 0;
}

bool run(ScanCause cause, const Caller& caller, CycleCheck* check) {
  if (settings.scan == ScanSetting::Off || !ownsCapture() || isInCollector()) return false;
  const KeepErrno keep;
  // A thread waits for another's scan outside the guard, where that scan can stop it.
  const Locked locked(process.scans.lock);
  if (process.scans.areOver) return false;
  process.scans.areOver = cause == ScanCause::Exit || cause == ScanCause::Signal;
  const RecursionGuard guard(RecursionGuard::kIfRecording);
  if (!guard) return false;
  // A signal handler may run on a part of the thread's own stack, above frames that are live.
  stack_t alternate{};
  kernel::call(SYS_sigaltstack, nullptr, &alternate);
  const AddressRange handlers{reinterpret_cast<uintptr_t>(alternate.ss_sp), alternate.ss_size};
  scanOnce(cause, handlers.contains(caller.at.sp) ? Caller{{}, caller.registers, 0, caller.vector} : caller, check);
  if (!process.scans.areOver) reserveAddressSpace(addressSpaceLimit());
  return task.record != nullptr && task.record->outcome == ScanOutcome::Complete;
}

TM_NOINLINE void runHere(ScanCause cause, CycleCheck* check) {
  __builtin_unwind_init();
  [](ScanCause why, CycleCheck* only) TM_NOINLINE { run(why, {TM_CALLER, {}, 0}, only), signalFence(); }(cause, check);
  signalFence();
}

void runAfterFailure() {
  if (!isRecording() || isInCollector()) return;
  const uint64_t live = liveBytes() + liveBytes(Space::Mmap);
  if (live < load(process.scans.nextFailureBytes) || !mayScanNow()) return;
  store(process.scans.nextFailureBytes, live + live / 4 + 1);
  runHere(ScanCause::Failure);
}

void reserveAddressSpace(uint64_t limit) {
  if (limit == RLIM_INFINITY) return;
  if (settings.scan == ScanSetting::Off || !ownsCapture() || load(process.scans.reserved) != nullptr) return;
  // Python's objects need a mark each, and their names a tree.
  const bool isPython = static_cast<bool>(definerOf("Py_IsInitialized", firstLinkMap()));
  const size_t more = isPython ? kReservedForNames + lesser(limit, 64UL << 30) / 96 : 0;
  store(process.scans.reserved, allocateSpare(kReservedBytes + more));
}

void prepare() {
  if (settings.scan == ScanSetting::Off) return;
  // After an attach they count as any other memory, since a library's may lie anywhere.
  if (!settings.isAttached) listThreadLocalBlocks(), watchInheritedMemory();
  isPtraceFatal = isAllowed() && wouldDieOfPtrace();
  reserveAddressSpace(addressSpaceLimit());
  if (isAllowed()) acceptRequests();
}

}  // namespace tidemark::scan
