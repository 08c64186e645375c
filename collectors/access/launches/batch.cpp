#include "access/launches/batch.h"

namespace tidemark::access {
namespace {

struct Sums {
  uint64_t of[kCounters];
  uint32_t kind;
};

struct InstructionKey {
  uint64_t place;
  Ref kernel;
  Ref native;
  Ref python;
  int32_t gauge;
};

Map<InstructionKey, Ref> instructions;

Sums sumsOf(const Slot& slot) {
  Sums sums{{}, static_cast<uint32_t>(slot.key & (kReads | kWrites))};
  for (const auto& shard : slot.shards) {
    for (unsigned counter = 0; counter < kCounters; counter++) sums.of[counter] += shard[counter];
  }
  return sums;
}

template <class Record>
void addTraffic(Record& record, const Sums& sums) {
  const uint64_t useful = sums.of[kBytes] - sums.of[kSharedBytes];
  if ((sums.kind & kReads) != 0) record.readBytes += sums.of[kBytes];
  if ((sums.kind & kWrites) != 0) record.writtenBytes += sums.of[kBytes];
  record.usefulBytes += useful;
  record.movedBytes += useful + sums.of[kWastedBytes];
  record.excessSectors += sums.of[kExcessSectors];
  record.contiguous += sums.of[kContiguous];
  record.shifted += sums.of[kShifted];
  record.strided += sums.of[kStrided];
  record.scattered += sums.of[kScattered];
}

void addToInstruction(const Kernel& kernel, uint64_t place, const Block* block, const Sums& sums) {
  AccessInstructionRecord record{};
  record.kernel = kernel.record;
  record.place = place;
  if (block != nullptr) {
    record.space = block->record().space;
    record.device = block->record().device;
    record.native = block->record().native;
    record.python = block->record().python;
  }
  const InstructionKey key{place, record.kernel, record.native, record.python,
                           record.device * 16 + static_cast<int>(record.space)};
  if (instructions.find(key) == nullptr) instructions.set(key, capture->append(record));
  if (const Ref ref = instructions.get(key)) addTraffic(capture->at<AccessInstructionRecord>(ref), sums);
}

class Reader {
 public:
  Reader(Gpu& gpu, const Batch& batch) : gpu_(gpu), batch_(batch) {}

  void add(const Slot& slot) {
    const auto owner = static_cast<uint32_t>(slot.key >> 32);
    const uint32_t number = (owner >> kRangeBits) - 1;
    if (number >= batch_.launches.size()) return;
    const Launched& launch = batch_.launches[number];
    const uint32_t range = owner & kNoRange;
    Block* block = range < launch.table->blocks.size() ? launch.table->blocks[range] : nullptr;
    const Sums sums = sumsOf(slot);
    const uint64_t place = placeOf(*launch.kernel, static_cast<uint32_t>(slot.key));

    const StateLock lock;
    addToInstruction(*launch.kernel, place, block, sums);
    if (uses_.find(owner) == nullptr) {
      AccessUseRecord use{};
      use.work = launch.work.ref;
      use.block = block != nullptr ? block->placed.ref : 0;
      uses_.set(owner, hasRoom() ? capture->append(use) : 0);
      if (block != nullptr) blocks_.push(block);
    }
    if (const Ref ref = uses_.get(owner)) {
      auto& use = capture->at<AccessUseRecord>(ref);
      addTraffic(use, sums);
      use.distinctBytes += sums.of[kDistinctSectors] * kSectorBytes;
      // Then no sector was counted twice, and the shadow need not be read.
      if (block != nullptr && batch_.isAlone && use.distinctBytes == block->sectors() * kSectorBytes) block->touchAll();
    }
    // While it ran, the program may have allocated what it reached.
    if (block == nullptr && batch_.isLate) launch.work->outcome = AccessOutcome::Outlasted;
    if (block == nullptr) return;
    if (block->gpu != &gpu_ || block->shadow == 0) block->record().isUndercounted = true;
    if (sums.of[kFirstTouches] != 0 && !block->isAllTouched()) block->record().isUnread = true;
  }

  void finish() {
    for (Block* block : blocks_) readShadow(gpu_, *block, false);
    blocks_.release();
    uses_.release();
  }

 private:
  Gpu& gpu_;
  const Batch& batch_;
  Map<uint32_t, Ref> uses_{};
  Vector<Block*> blocks_{};
};

}  // namespace

void readBatch(Gpu& gpu, const Batch& batch) {
  constexpr uint32_t kSlotsAtOnce = Gpu::kStagingBytes / sizeof(Slot);
  const uint64_t end = api::now();
  if (!gpu.download(batch.tally(), sizeof(Tally))) return;
  const Tally tally = *reinterpret_cast<const Tally*>(gpu.staging);
  const uint32_t used = lesser(tally.used, batch.capacity);
  Reader reader(gpu, batch);
  bool isWhole = true;
  for (uint32_t first = 0; first < used && isWhole; first += kSlotsAtOnce) {
    const uint32_t count = lesser(used - first, kSlotsAtOnce);
    isWhole = gpu.download(batch.slots() + first * sizeof(Slot), count * sizeof(Slot));
    for (uint32_t index = 0; index < count && isWhole; index++) reader.add(reinterpret_cast<Slot*>(gpu.staging)[index]);
  }
  reader.finish();
  if (!isWhole) return;
  for (const Launched& launch : batch.launches) {
    launch.work->end = end;
    if (launch.work->outcome != AccessOutcome::Unfinished) continue;
    store(launch.work->outcome, tally.overflowed != 0 ? AccessOutcome::NoRoom : AccessOutcome::Measured);
  }
}

}  // namespace tidemark::access
