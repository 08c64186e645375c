#include "supervisor/process_tree.h"

#include "supervisor/clock.h"
#include "supervisor/descendants.h"

namespace tidemark {

// Processes are listed in much the same order each time, so the search starts after the last one found.
ProcessTree::Member* ProcessTree::memberFor(pid_t pid, uint64_t startTime) {
  const size_t count = members_.size();
  for (size_t tried = 0; tried < count; tried++) {
    Member& member = members_[cursor_++ % count];
    if (member.process.pid() == pid && member.process.startTime() == startTime) return &member;
  }
  members_.add({WatchedProcess(pid, startTime), false, false});
  return members_.size() > count ? &members_[count] : nullptr;
}

void ProcessTree::sample(const Sampling& sampling, pid_t excluded) {
  List<Descendant> descendants;
  listDescendants(descendants);
  for (Member& member : members_) member.listed = false;
  activity_ = 0;
  for (const auto& [pid, stat] : descendants) {
    Member* member = pid == excluded || stat.state == 0 ? nullptr : memberFor(pid, stat.startTime);
    if (member == nullptr || member->listed) continue;
    member->listed = true;
    member->counted = member->process.sample(stat, sampling);
    if (member->counted) activity_ += mixHash(mixHash(pid, stat.faults), member->process.latest().residentBytes);
  }
  members_.removeIf([](Member& member) {
    if (!member.listed) member.process.release();
    return !member.listed;
  });
}

// A lone process needs no Pss, unless it maps shared memory: other ranks may map that too.
bool ProcessTree::mayShare() const {
  size_t count = 0;
  for (const Member& member : members_) {
    if (member.counted && (++count > 1 || member.process.latest().sharedMemoryBytes > 0)) return true;
  }
  return false;
}

void ProcessTree::measureSharing(uint64_t elapsedNs) {
  if (activity_ == measuredActivity_ || elapsedNs < nextMeasureNs_ || !mayShare()) return;
  const uint64_t before = cpuNs();
  for (Member& member : members_) {
    if (member.counted) member.process.measureShare();
  }
  // The pages of one that left meanwhile may already count in full for another.
  for (Member& member : members_) member.counted = member.counted && !member.process.leftItsImage();
  measuredActivity_ = activity_;
  nextMeasureNs_ = elapsedNs + restAfter(cpuNs() - before, elapsedNs);
}

void ProcessTree::addTotals(SystemSampleRecord& totals) const {
  const bool shares = mayShare();
  uint64_t largestAnonymous = 0;
  for (const auto& [process, listed, counted] : members_) {
    if (!counted) continue;
    totals.processCount++;
    totals.treeBytes += shares ? process.shareBytes() : process.latest().residentBytes;
    totals.collectorBytes += process.latest().collectorBytes;
    largestAnonymous = greater(largestAnonymous, process.latest().anonymousBytes);
  }
  // Shares are too low for a while after a process that shared pages has ended.
  totals.treeBytes = greater(totals.treeBytes, largestAnonymous);
}

WatchedProcess* ProcessTree::find(pid_t pid) const {
  for (Member& member : members_) {
    if (member.process.pid() == pid) return &member.process;
  }
  return nullptr;
}

}  // namespace tidemark
