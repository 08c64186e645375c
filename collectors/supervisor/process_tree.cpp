#include "supervisor/process_tree.h"

#include "supervisor/clock.h"
#include "supervisor/descendants.h"

namespace tidemark {
namespace {

// A peak that may have risen unseen by one part in kLeastRise is measured early, after kShortRest times the cost.
constexpr uint64_t kLeastRise = 32;
constexpr uint64_t kShortRest = 4;

}  // namespace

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

// Copies of shared pages leave each process's resident size as it was, but they raise the machine's.
uint64_t ProcessTree::hiddenRiseBytes() const {
  const uint64_t suspected = minus(measuredBytes_ + machine_.anonymousBytes + machine_.sharedBytes,
                                   measuredMachine_.anonymousBytes + measuredMachine_.sharedBytes + collectorBytes());
  return minus(suspected, greater(peakBytes_, treeBytes()));
}

void ProcessTree::measureSharing(uint64_t elapsedNs, const MachineMemory& machine) {
  machine_ = machine;
  if (activity_ == measuredActivity_ || elapsedNs < lesser(nextMeasureNs_, nextEarlyMeasureNs_) || !mayShare()) return;
  const bool isEarly = elapsedNs < nextMeasureNs_;
  if (isEarly && hiddenRiseBytes() <= peakBytes_ / kLeastRise) return;
  const uint64_t knownBytes = greater(peakBytes_, treeBytes());
  const uint64_t before = cpuNs();
  for (Member& member : members_) {
    if (member.counted) member.process.measureShare();
  }
  for (Member& member : members_) member.counted = member.counted && member.process.confirmShare();
  const uint64_t costNs = cpuNs() - before;
  measuredActivity_ = activity_;
  measuredMachine_ = machine;
  measuredBytes_ = treeBytes() + collectorBytes();
  // The rise may have been another job's. So only a new peak earns a further early look.
  const bool wasInVain = isEarly && treeBytes() < knownBytes + knownBytes / (2 * kLeastRise);
  nextEarlyMeasureNs_ = wasInVain ? UINT64_MAX : elapsedNs + kShortRest * costNs;
  if (!isEarly) nextMeasureNs_ = elapsedNs + restAfter(costNs, elapsedNs);
}

uint64_t ProcessTree::treeBytes() const {
  const bool shares = mayShare();
  uint64_t bytes = 0;
  uint64_t largestAnonymous = 0;
  uint64_t largestFile = 0;
  uint64_t fileShares = 0;
  uint64_t newFileBytes = 0;
  uint64_t newSharedBytes = 0;
  for (const auto& [process, listed, counted] : members_) {
    if (!counted) continue;
    if (!shares) return process.latest().residentBytes;
    bytes += process.shareBytes();
    largestAnonymous = greater(largestAnonymous, process.latest().anonymousBytes);
    largestFile = greater(largestFile, process.latest().fileBytes);
    fileShares += process.fileShareBytes();
    // Several processes may have mapped the same pages.
    newFileBytes = greater(newFileBytes, process.newFileBytes());
    newSharedBytes += process.newSharedBytes();
  }
  bytes += newFileBytes + lesser(newSharedBytes, minus(machine_.sharedBytes, measuredMachine_.sharedBytes));
  // Pss gives a part of a library's pages to other jobs that use it, but this one needs them whole.
  bytes += minus(largestFile, fileShares + newFileBytes);
  // Shares are too low for a while after a process that shared pages has ended.
  return greater(bytes, largestAnonymous);
}

uint64_t ProcessTree::collectorBytes() const {
  uint64_t bytes = 0;
  for (const Member& member : members_) bytes += member.counted ? member.process.latest().collectorBytes : 0;
  return bytes;
}

void ProcessTree::addTotals(SystemSampleRecord& totals) {
  for (const Member& member : members_) totals.processCount += member.counted ? 1 : 0;
  totals.treeBytes = treeBytes();
  totals.collectorBytes = collectorBytes();
  peakBytes_ = greater(peakBytes_, totals.treeBytes);
}

WatchedProcess* ProcessTree::find(pid_t pid) const {
  for (Member& member : members_) {
    if (member.process.pid() == pid) return &member.process;
  }
  return nullptr;
}

}  // namespace tidemark
