// Remembers, for each resident page of a library's own heap, the site that was running when it appeared. The process
// names that site: see heap/library_heaps.h.
#pragma once
#include "census/address_space.h"
#include "census/page_map.h"
#include "census/site_sums.h"

namespace tidemark::census {

// What one count finds in such heaps, by the sites that mapped them.
struct LibraryPages {
  SiteSums all;
  SiteSums appearing;  // They have no owner yet, since the call that made them is still running.
};

// Must start zeroed.
class PageOwners {
 public:
  // Gives the pages that have no owner to `running`. `processNs` is the CPU time that the process has used.
  void look(pid_t pid, uintptr_t directory, Ref running, uint64_t processNs);
  // How much must appear before another look is worth its cost.
  uint64_t dueBytes(uint64_t processNs) const;
  // At the last look.
  bool hadPages() const { return owned_[current_].size() > 0; }
  // For a run of a library's heap, which `mapper` mapped.
  void charge(const PageRun& run, Ref mapper, SiteSums& resident, LibraryPages& pages) const;
  void clear() { owned_[0].release(), owned_[1].release(); }

 private:
  // Calls visit(start, end, owner) for each part of the range. The owner is 0 where there is none.
  template <class Visit>
  void split(uintptr_t start, uintptr_t end, Visit visit) const;
  double spentShare(uint64_t processNs) const;

  List<Region> owned_[2];  // In the order of addresses. A look reads one and fills the other.
  unsigned current_;
  uint64_t spentNs_;
  uint64_t lastLookNs_;
};

}  // namespace tidemark::census
