#include "numa/sampling/fault_watch.h"

#include "numa/pages/touches.h"
#include "numa/sampling/shared_signal.h"

namespace tidemark::numa {
namespace {

// Every fault is recorded for 256 MiB of small pages. Then each period serves for half as many samples.
// They are prime, so that a loop over several arrays has samples in each.
constexpr uint64_t kWholeFaults = 1 << 16;
constexpr uint32_t kPeriods[] = {1, 3, 7, 13, 31, 61, 127, 251, 509};

constexpr uint32_t kFaultsOfSweep = 64;
constexpr uint32_t kLoggedPerSignal = 61;
static_assert(kLoggedPerSignal < PerfEvent::kCapacity);

uint32_t wantedPeriod() {
  constexpr size_t kLast = sizeof kPeriods / sizeof *kPeriods - 1;
  const uint64_t taken = load(recording.faults);
  return kPeriods[taken < kWholeFaults ? 0 : lesser(taken / (kWholeFaults / 2) - 1, kLast)];
}

// Exact counts need a page's place at once.
bool wantsBell() { return !kExact && self.faults.sweptFaults >= kFaultsOfSweep; }

}  // namespace

// An event cannot be changed without its descriptor, so it is made anew.
bool watchFaults() {
  const uint32_t period = wantedPeriod();
  PerfEvent log{};
  PerfEvent bell{};
  if (wantsBell() && !bell.open(PERF_COUNT_SW_PAGE_FAULTS_MIN, period * kLoggedPerSignal, kSignal))
    self.faults.sweptFaults = 0;
  if (!log.open(PERF_COUNT_SW_PAGE_FAULTS_MIN, period, bell ? 0 : kSignal)) return bell.close(), false;
  stopWatchingFaults();
  self.faults.log = log;
  self.faults.bell = bell;
  self.faults.period = period;
  return true;
}

void stopWatchingFaults() {
  self.faults.log.close();
  self.faults.bell.close();
}

bool recordFaults(uint64_t end, const ucontext_t* context) {
  FaultWatch& watch = self.faults;
  uint64_t count = 0;
  for (PerfSample fault{}; watch.log.next(end, fault); count++) {
    const bool sweeps = recordFault(fault, context, !watch.log.hasMore(end));
    watch.sweptFaults = sweeps ? lesser(watch.sweptFaults + 1, kFaultsOfSweep) : 0;
  }
  if (count == 0) return false;
  atomicAdd(recording.faults, count);
  atomicRaise(recording.setup->faultPeriod, watch.period);
  return true;
}

void adjustFaultWatch(bool isQuiet) {
  FaultWatch& watch = self.faults;
  if (isQuiet) watch.sweptFaults = 0;
  if (watch.log && (watch.period != wantedPeriod() || wantsBell() != static_cast<bool>(watch.bell))) watchFaults();
}

}  // namespace tidemark::numa
