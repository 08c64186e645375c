// A software perf event of the calling thread, which writes its samples to a ring and may raise a signal for each.
// The ring's mapping keeps the event alive, so it holds no descriptor, and fork and exec leave it behind.
#pragma once
#include <linux/perf_event.h>

#include "core/base.h"

namespace tidemark::numa {

struct PerfSample {
  uintptr_t pc;
  uintptr_t address;
  uintptr_t sp;
  uint32_t cpu;
  uint64_t pageBytes;  // 0 before Linux 5.11.
};

// Must start zeroed.
class PerfEvent {
 public:
  static constexpr size_t kCapacity = 73;  // In samples.

  // `kind` is one of PERF_COUNT_SW_. Only what happens in user mode counts, so no signal finds a system call at work.
  // A `signal` of 0 is none.
  bool open(unsigned kind, uint64_t period, int signal);
  void close();
  explicit operator bool() const { return ring_ != nullptr; }

  uint64_t end() const { return ring_ != nullptr ? load(ring_->data_head) : 0; }
  // Takes the next sample that was written before `end`.
  bool next(uint64_t end, PerfSample& sample);
  bool hasMore(uint64_t end) const { return ring_->data_tail < end; }
  void skipAll();

  static bool tellsPageSizes() { return !lacksPageSizes; }

 private:
  static inline bool lacksPageSizes;
  perf_event_mmap_page* ring_;
};

}  // namespace tidemark::numa
