#include "scan/python/python_scan.h"

#include "core/stacks/stack_table.h"
#include "scan/python/named_roots.h"

namespace tidemark::scan {
namespace {

// Imports leave a little garbage at many sites.
constexpr uint64_t kSmallestShare = 1 << 14;
// So many native blocks in a row count as the object's own, which reaches the data of an Arrow table. Further ones
// may be a library's global state, so its variables get their turn first.
constexpr uint8_t kOwnHops = 10;

}  // namespace

PythonScan::PythonScan(Marker& marker, uint64_t deadlineNs)
    : marker_(marker),
      types_(memory_),
      paths_(marker.holders),
      reads_(deadlineNs),
      walker_(marker, memory_, types_, paths_, reads_),
      garbage_(memory_, types_, paths_, reads_) {
  static const Paths* named;
  named = &paths_;
  marker.objects = &memory_;
  marker.holders.pythonName = [](const HolderNode& node) { return named->nameOf(node); };
}

void PythonScan::markTensorsOfVariables() {
  walkFromNamedRoots(walker_, paths_, reads_, marker_.heap, Reach::WithoutLibraries);
  walker_.followGraphs();
}

// The garbage claims its own buffers before the native roots, since bindings list their objects in global tables.
void PythonScan::markBeforeNativeRoots() {
  memory_.findPools(marker_.heap, marker_.mapped, marker_.pages);
  walkFromNamedRoots(walker_, paths_, reads_, marker_.heap, Reach::All);
  isGarbageKnown_ = garbage_.find();
  // Tensors are claimed exactly, so for them the garbage goes before any native pointer, which may be an old one.
  const bool hasTensors = marker_.pools.unreachedCount() > 0;
  if (hasTensors) garbage_.addTo(walker_), walker_.followArrays();
  walker_.followNativeBlocks(kOwnHops);
  if (!hasTensors) garbage_.addTo(walker_);
  walker_.followGraphs();
}

// What lies behind those buffers may be a library's global state.
void PythonScan::markAfterNativeRoots() {
  walker_.followNativeBlocks(0);
  if (marker_.isQuick) return;
  walker_.followHints();
  walker_.countArenas();
}

uint64_t PythonScan::writeGarbage(CycleCheckRecord check) {
  if (!isGarbageKnown_ || isOutOfTime()) return 0;
  uint64_t total = 0;
  SumTable<Holders::Sums> waiting;  // By root and site.
  marker_.holders.forEachSum([&](const HolderNode& node, Ref tally, Holders::Sums sums) {
    const PathIndex root = paths_.rootOf(node);
    const auto& counters = process.capture.at<TallyRecord>(tally);
    if (spaceOfGauge(counters.gaugeIndex) != check.space || garbage_.cycleOf(root) == nullptr) return;
    Holders::Sums& joined = waiting[uint64_t{root} << 32 | counters.site];
    joined = {joined.count + sums.count, joined.bytes + sums.bytes};
    total += sums.bytes;
  });
  const Placed<CycleCheckRecord> record = process.capture.reserve<CycleCheckRecord>();
  if (!record) return total;
  for (const auto& [key, sums] : waiting) {
    if (sums.bytes < check.liveBytes / kSmallestShare) continue;
    const Held held(process.tables);
    const Ref cycle = held ? internText(garbage_.cycleOf(key >> 32)) : 0;
    process.capture.append(CycleBlocksRecord{{}, record.ref, static_cast<Ref>(key), cycle, sums.count, sums.bytes});
  }
  check.header = record->header;
  *record.record = check;
  record.publish();
  return total;
}

}  // namespace tidemark::scan
