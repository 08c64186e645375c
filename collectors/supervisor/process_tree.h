// The memory of all processes below the supervisor, each and together.
#pragma once
#include "supervisor/list.h"
#include "supervisor/watched_process.h"

namespace tidemark {

class ProcessTree {
 public:
  // Samples each process but `excluded`.
  void sample(const Sampling& sampling, pid_t excluded);
  // Finds out which pages are shared, if that may have changed. It costs milliseconds per GiB, so it rests between.
  void measureSharing(uint64_t elapsedNs);
  // Fills in processCount, treeBytes and collectorBytes.
  void addTotals(SystemSampleRecord& totals) const;
  WatchedProcess* find(pid_t pid) const;

 private:
  struct Member {
    WatchedProcess process;
    bool listed;
    bool counted;
  };

  Member* memberFor(pid_t pid, uint64_t startTime);
  bool mayShare() const;

  List<Member> members_;
  size_t cursor_ = 0;
  uint64_t activity_ = 0;  // A hash of who is in the tree, and of their page faults.
  uint64_t measuredActivity_ = 0;
  uint64_t nextMeasureNs_ = 0;
};

}  // namespace tidemark
