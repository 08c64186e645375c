#include "cuda/nvtx/ranges.h"

#include "cuda/journal/thread.h"
#include "pools/api.h"

namespace tidemark::cuda {
namespace {

Map<uint64_t, OpenRange> startedRanges;
uint64_t lastRangeId;

CudaRangeRecord eventOf(const OpenRange& range, uint64_t endNs) {
  return {{}, range.path, range.startNs, endNs, range.thread, range.kind};
}

// The event is written at once, so that a kill leaves the ranges that the program died in.
OpenRange open(Journal& journal, const Thread& thread, CudaRangeKind kind, const char* domain, const char* name) {
  OpenRange range{domain, journal.rangePath(thread.ranges.empty() ? 0 : thread.ranges.back().path, domain, name)};
  range.startNs = kernel::monotonicNs();
  if (kind != CudaRangeKind::Mark) api::rangeOpened(name, range.startNs);
  range.thread = thread.index;
  range.kind = kind;
  range.chosen = kind != CudaRangeKind::Mark && matchesAny(settings.ranges, name);
  if (range.chosen) journal.gate.countChosenRanges(1, range.startNs);
  range.kept = settings.timeline && journal.gate.admits(range.startNs);
  const uint64_t endNs = kind == CudaRangeKind::Mark ? range.startNs : 0;
  if (range.kept) range.event = journal.hostEvents.add(eventOf(range, endNs), range.startNs);
  return range;
}

void close(Journal& journal, const OpenRange& range) {
  const uint64_t endNs = kernel::monotonicNs();
  api::rangeClosed(range.startNs);
  if (range.chosen) journal.gate.countChosenRanges(-1, endNs);
  if (!range.kept) return;
  if (auto* event = journal.hostEvents.find<CudaRangeRecord>(range.event)) {
    event->endNs = endNs;
  } else {
    journal.hostEvents.add(eventOf(range, endNs), range.startNs);
  }
  const Ref name = range.path != 0 ? journal.at<CudaRangePathRecord>(range.path).name : 0;
  journal.count(totalOf(CudaTotalKind::Range, name, journal.origin({{}, range.path, 0}), endNs - range.startNs));
}

int depthIn(const Thread& thread, const char* domain) {
  int depth = 0;
  for (const OpenRange& range : thread.ranges) depth += range.domain == domain;
  return depth;
}

}  // namespace

int pushRange(const char* domain, const char* name) {
  const Entry entry;
  if (!entry) return 0;
  Thread& thread = entry.thread();
  thread.ranges.push(open(*entry.write(), thread, CudaRangeKind::Push, domain, name));
  return depthIn(thread, domain) - 1;
}

// Each domain nests on its own, so the range that ends need not be the thread's last.
int popRange(const char* domain) {
  const Entry entry;
  if (!entry) return 0;
  Thread& thread = entry.thread();
  for (size_t index = thread.ranges.size(); index-- > 0;) {
    if (thread.ranges[index].domain != domain) continue;
    close(*entry.write(), thread.ranges[index]);
    thread.ranges.erase(index);
    return depthIn(thread, domain);
  }
  return -1;
}

uint64_t startRange(const char* domain, const char* name) {
  const Entry entry;
  if (!entry) return 0;
  const Writing journal = entry.write();
  startedRanges.set(++lastRangeId, open(*journal, entry.thread(), CudaRangeKind::Start, domain, name));
  return lastRangeId;
}

void endRange(uint64_t id) {
  const Entry entry;
  if (!entry) return;
  const Writing journal = entry.write();
  if (const OpenRange* range = startedRanges.find(id)) close(*journal, *range);
  startedRanges.erase(id);
}

void mark(const char* domain, const char* name) {
  if (const Entry entry{}) open(*entry.write(), entry.thread(), CudaRangeKind::Mark, domain, name);
}

void forgetRangesAfterFork() { startedRanges = {}; }

}  // namespace tidemark::cuda
