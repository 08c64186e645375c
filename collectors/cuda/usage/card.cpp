#include "cuda/usage/card.h"

#include <unistd.h>

#include "cuda/support/cupti.h"

namespace tidemark::cuda {
namespace {

// Samples that only keep the figure fresh take at most one part in this many of the time.
constexpr uint64_t kIdleRatio = 400;
// All samples together may take a start-up's worth, and then one part in this many.
constexpr uint64_t kAllowanceNs = 50'000'000;
constexpr uint64_t kBudgetRatio = 100;

Card cards[Card::kMost];

bool usedByCuda(uint64_t& bytes) {
  size_t free = 0;
  size_t total = 0;
  if (driver.MemGetInfo_v2(&free, &total) != CUDA_SUCCESS) return false;
  bytes = total - free;
  return total != 0;
}

bool lists(const NvmlCard::Processes& list, uint32_t pid) {
  for (unsigned i = 0; i < list.count; i++) {
    if (list.all[i].pid == pid) return true;
  }
  return false;
}

}  // namespace

Card* Card::ifOpen(int device) {
  return device >= 0 && device < kMost && load(cards[device].state_) == State::Open ? &cards[device] : nullptr;
}

Card* Card::open(EventLog& eventLog, int device) {
  if (Card* card = ifOpen(device)) return card;
  if (device < 0 || device >= kMost) return nullptr;
  uint8_t uuid[16] = {};
  if (driver.DeviceGetUuid_v2(reinterpret_cast<CUuuid*>(uuid), device) != CUDA_SUCCESS) return nullptr;
  Card& card = cards[device];
  if (!compareAndSwap(card.state_, State::Closed, State::Opening)) return nullptr;

  card.device_ = device;
  card.usedBytes_ = UINT64_MAX;
  card.nvml_.open(uuid);
  card.nvml_.list(card.earlier_);
  CudaDriverRecord record{{}, device, {}};
  memcpy(record.version, card.nvml_.driverVersion, sizeof record.version - 1);
  LockedLog(eventLog)->keep(record);
  card.openedNs_ = kernel::monotonicNs();
  card.sample(eventLog, {CudaUsageCause::Start, 0, 0}, false);
  store(card.state_, State::Open);
  return &card;
}

bool Card::isStale(uint64_t nowNs) const { return nowNs > load(sampledNs_) + load(quickestNs_) * kIdleRatio; }

bool Card::isWithinBudget(uint64_t nowNs) const {
  return load(spentNs_) < kAllowanceNs + (nowNs - openedNs_) / kBudgetRatio;
}

// Under a pid of the host's, this process is the only one that came with its context.
uint32_t Card::ownPid(const NvmlCard::Processes& now, CudaUsageCause cause) {
  if (load(ownPid_) != 0 || cause != CudaUsageCause::Context) return load(ownPid_);
  uint32_t found = getpid();
  if (!lists(now, found) || lists(earlier_, found)) {
    unsigned newcomers = 0;
    for (unsigned i = 0; i < now.count; i++) {
      if (lists(earlier_, now.all[i].pid)) continue;
      found = now.all[i].pid;
      newcomers++;
    }
    if (newcomers != 1) return 0;
  }
  store(ownPid_, found);
  return found;
}

void Card::describeProcesses(CudaUsageRecord& record) {
  NvmlCard::Processes now;
  if (!nvml_.list(now)) return;
  const uint32_t own = ownPid(now, record.cause);
  record.listed = own != 0 || record.cause == CudaUsageCause::Start;
  for (unsigned i = 0; i < now.count; i++) {
    (own != 0 && now.all[i].pid == own ? record.ownBytes : record.otherBytes) += now.all[i].usedBytes;
  }
}

uint64_t Card::sample(EventLog& eventLog, UsageCause cause, bool isCurrent) {
  const uint64_t startNs = kernel::monotonicNs();
  CudaUsageRecord record{};
  const bool known = nvml_.used(record.usedBytes) || (isCurrent && usedByCuda(record.usedBytes));
  const uint64_t queryNs = kernel::monotonicNs() - startNs;
  if (known && (load(quickestNs_) == 0 || queryNs < load(quickestNs_))) store(quickestNs_, queryNs);

  if (known && record.usedBytes != load(usedBytes_)) {
    record.device = device_;
    record.cause = cause.kind;
    record.name = cause.name;
    describeProcesses(record);
    const LockedLog writing(eventLog);
    // Another thread may have looked later, and written first.
    if (startNs > load(sampledNs_)) {
      record.time = api::now();
      record.call = cause.name != 0 ? writing->callId(cause.correlation) : 0;
      writing->keep(record);
      store(usedBytes_, record.usedBytes);
      atomicRaise(sampledNs_, startNs);
    }
  } else if (known) {
    atomicRaise(sampledNs_, startNs);
  }
  const uint64_t tookNs = kernel::monotonicNs() - startNs;
  atomicAdd(spentNs_, tookNs);
  return tookNs;
}

}  // namespace tidemark::cuda
