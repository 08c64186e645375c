#include "pools/pile_ups.h"

#include <initializer_list>

#include "core/kernel.h"
#include "pools/categories.h"
#include "pools/passes.h"
#include "pools/pool.h"
#include "scan/pool_blocks.h"
#include "scan/scan.h"

namespace tidemark::pools {
namespace {

constexpr uint64_t kLeastBytes = 64 << 20;
constexpr uint32_t kLeastRises = 12;
constexpr uint32_t kRisesOfRepeatedCall = 3;  // A few calls of a large model fill a GPU.
constexpr uint64_t kUsedPerRise = 512;
// The scans may take this long, and a fiftieth of the run.
constexpr uint64_t kAdvanceNs = 2'000'000'000;
constexpr uint64_t kRunPerScan = 50;
constexpr uint64_t kLongestScanNs = 3'000'000'000;
// A scan that is cut short finds no holder. So on a busy machine, one that was asked for or may be the last gets
// longer.
constexpr uint64_t kLongestNeededScanNs = 30'000'000'000;

bool hasTimeLeft() {
  if (!scan::mayScanNow()) return false;
  const uint64_t runNs = kernel::monotonicNs() - process.capture.writer().startMonotonicNs;
  return settings.scan == ScanSetting::Always || load(state->scansNs) < kAdvanceNs + runNs / kRunPerScan;
}

scan::PoolBlocks::Owner ownerOf(const PoolBlockRecord& block, bool isSaved) {
  using Owner = scan::PoolBlocks::Owner;
  const PoolOwner framework = poolOf(block).record->owner;
  if (framework != PoolOwner::Pytorch) return framework == PoolOwner::Jax ? Owner::Array : Owner::SmallStructure;
  return isSaved || block.category == Category::Workspace ? Owner::Tensor : Owner::DataPointer;
}

void listBlocks(scan::PoolBlocks& blocks) {
  if (load(state) == nullptr) return;
  for (const Ref first : state->liveBlocks) {
    for (Ref ref = first; ref != 0; ref = blockAt(ref).next) {
      const PoolBlockRecord& block = blockAt(ref);
      const uint64_t savedBy = block.saves > 0 ? block.savedBy : 0;
      blocks.add(block.address, block.bytes, block.tally, savedBy, ownerOf(block, savedBy != 0));
    }
  }
}

}  // namespace

PoolScan scanIfPiledUp(const Context& allocating) {
  const bool isPassNew = allocating.origin != Origin::Outside && exchange(state->isPassNew, false);
  if (!isPassNew && allocating.origin != Origin::Outside) return {};
  Pool& pool = *allocating.pool;
  uint64_t carried = 0;
  for (const Category category :
       {Category::Other, Category::Inputs, Category::Outputs, Category::Activations, Category::Temporaries})
    carried += bytesOfCategory(pool, category);
  if (carried <= pool.mostCarried + pool.used / kUsedPerRise) return {};
  pool.mostCarried = carried;
  const uint64_t least = greater(greater(kLeastBytes, pool.used / 5), 2 * pool.scannedCarried);
  pool.rises += isPassNew && currentPass.earlierPass != 0 ? kRisesOfRepeatedCall : 1;
  if (pool.rises < kLeastRises || carried < least || !hasTimeLeft()) return {};
  pool.scannedCarried = carried;
  return {true, exchange(pool.scannedUsed, pool.used)};
}

// Some programs search for their batch size by being refused.
PoolScan scanAtRefusal(Pool& pool) {
  const uint64_t last = pool.scannedRefusal;
  const bool isMuchAsBefore = greater(pool.used, last) - lesser(pool.used, last) <= last / 4;
  if (last != 0 && (isMuchAsBefore || !hasTimeLeft())) return {};
  pool.scannedRefusal = pool.used;
  return {pool.used > 0, pool.scannedUsed, last == 0};
}

void runScan(const PoolScan& scan) {
  const uint64_t startNs = kernel::monotonicNs();
  const bool isNeeded = scan.isAtFirstRefusal || settings.scan == ScanSetting::Always;
  scan::CycleCheck check{isNeeded ? kLongestNeededScanNs : kLongestScanNs, scan.earlierBytes, 0,
                         ScanOutcome::Forbidden};
  scan::runHere(ScanCause::Pool, &check);
  // Garbage must be measured up to the peak, so a scan that finds much counts for a tenth.
  const bool isMuch = check.garbageBytes >= kLeastBytes / 2;
  atomicAdd(state->scansNs, (kernel::monotonicNs() - startNs) / (isMuch ? 10 : 1));
}

void showBlocksToScans(bool isShown) { store(scan::listPoolBlocks, isShown ? &listBlocks : nullptr); }

}  // namespace tidemark::pools
