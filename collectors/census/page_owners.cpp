#include "census/page_owners.h"

#include "supervisor/clock.h"

namespace tidemark::census {
namespace {

// Looks may take this much at first, and then this share of the process's CPU time.
constexpr double kFirstAllowanceNs = 6e6;
constexpr double kShareOfCpu = 0.005;
constexpr uint64_t kLeastBytes = 1 << 20;
// Beyond the allowance, a look waits for page faults that take some 50 times as long as it does.
constexpr uint64_t kBytesPerLookNs = 200;

}  // namespace

template <class Visit>
void PageOwners::split(uintptr_t start, uintptr_t end, Visit visit) const {
  const List<Region>& owned = owned_[current_];
  for (const Region* next = firstEndingAfter(owned, start); start < end;) {
    const bool isOwned = next < owned.end() && next->start <= start;
    const uintptr_t stop = next == owned.end() ? end : lesser(isOwned ? next->end : next->start, end);
    visit(start, stop, isOwned ? next++->tally : 0);
    start = stop;
  }
}

double PageOwners::spentShare(uint64_t processNs) const {
  return static_cast<double>(spentNs_) / (kFirstAllowanceNs + kShareOfCpu * static_cast<double>(processNs));
}

uint64_t PageOwners::dueBytes(uint64_t processNs) const {
  return spentShare(processNs) < 1 ? kLeastBytes : greater(kLeastBytes, lastLookNs_ * kBytesPerLookNs);
}

void PageOwners::look(pid_t pid, uintptr_t directory, Ref running, uint64_t processNs) {
  const uint64_t beforeNs = cpuNs();
  const pid_t thread = threadWithMemory(pid);
  const AddressSpace space(thread, directory, AddressSpace::kOnlyMappings);
  PageMap pages(thread, 0);
  if (space.memory.error() != 0 || pages.error() != 0) return;
  List<Region>& next = owned_[current_ ^ 1];
  next.clear();
  // A page that has been given back gets a new owner when it returns. To notice that is the first thing to be saved on.
  const bool checksOwned = spentShare(processNs) < 0.5;
  for (const Region& heap : space.libraryHeaps.regions()) {
    const auto add = [&](uintptr_t start, uintptr_t end, Ref owner) {
      if (owner == 0) owner = running != kNoRunningTally ? running : heap.tally;
      Region* last = next.size() > 0 ? next.end() - 1 : nullptr;
      const bool adjoins = last != nullptr && last->end == start && last->tally == owner;
      adjoins ? void(last->end = end) : next.add({start, end, Holds::Owned, owner});
    };
    const auto addResident = [&](uintptr_t start, uintptr_t end) {
      pages.enter({start, end - start}, true);
      for (PageRun run{}; (run = pages.next(start, end)).bytes != 0;) split(run.start, run.start + run.bytes, add);
    };
    if (checksOwned) {
      addResident(heap.start, heap.end);
      continue;
    }
    split(heap.start, heap.end, [&](uintptr_t start, uintptr_t end, Ref owner) {
      owner != 0 ? add(start, end, owner) : addResident(start, end);
    });
  }
  current_ ^= 1;
  lastLookNs_ = cpuNs() - beforeNs;
  spentNs_ += lastLookNs_;
}

void PageOwners::charge(const PageRun& run, Ref mapper, SiteSums& resident, LibraryPages& pages) const {
  pages.all.add(mapper, run.bytes * run.weight);
  split(run.start, run.start + run.bytes, [&](uintptr_t start, uintptr_t end, Ref owner) {
    const uint64_t bytes = (end - start) * run.weight;
    owner != 0 ? resident.add(owner, bytes) : pages.appearing.add(mapper, bytes);
  });
}

}  // namespace tidemark::census
