// Samples of what the driver reports as used on one card. One is recorded whenever the figure has changed.
// These functions take the event log's lock themselves, and never hold it while they ask the driver.
#pragma once
#include "cuda/events/event_log.h"
#include "cuda/usage/nvml.h"

namespace tidemark::cuda {

// The call that has just returned, if any.
struct UsageCause {
  CudaUsageCause kind;
  Ref name;
  uint32_t correlation;
};

class Card {
 public:
  static constexpr int kMost = 64;

  // Opens it on first use. Null while another thread does that, and for a number that is no device's.
  static Card* open(EventLog& eventLog, int device);
  static Card* ifOpen(int device);

  // Without NVML only a thread whose current context is on this card can take one. Returns how long it took.
  uint64_t sample(EventLog& eventLog, UsageCause cause, bool isCurrent);

  // Whether the last sample is old enough that taking another adds almost nothing to the overhead.
  bool isStale(uint64_t nowNs) const;
  // Whether sampling has taken so little of the time that it may be done at every call that can change the figure.
  bool isWithinBudget(uint64_t nowNs) const;

  // The calls in progress that may change the figure, and those of them that allocate or free.
  int calls;
  int allocatingCalls;

 private:
  enum class State : uint8_t { Closed, Opening, Open };

  void describeProcesses(CudaUsageRecord& record);
  uint32_t ownPid(const NvmlCard::Processes& now, CudaUsageCause cause);

  State state_;
  int device_;
  NvmlCard nvml_;
  NvmlCard::Processes earlier_;  // Those that were there before this process.
  uint32_t ownPid_;
  uint64_t openedNs_;
  uint64_t spentNs_;
  uint64_t quickestNs_;
  uint64_t sampledNs_;
  uint64_t usedBytes_;
};

}  // namespace tidemark::cuda
