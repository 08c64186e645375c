#include "access/memory/transfers.h"

#include "access/memory/blocks.h"

namespace tidemark::access {
namespace {

// Rows of `width` bytes. A slice pitch of 0 is not known.
struct Region {
  uint64_t address;
  uint64_t width;
  uint64_t height;
  uint64_t depth;
  uint64_t pitch;
  uint64_t slicePitch;
};

// Returns the region's bytes that lie in the block.
uint64_t touch(Block& block, const Region& region) {
  uint64_t bytes = 0;
  for (uint64_t slice = 0; slice < (region.slicePitch != 0 ? region.depth : 1); slice++) {
    for (uint64_t row = 0; row < region.height; row++) {
      const uint64_t from = region.address + slice * region.slicePitch + row * region.pitch;
      if (from >= block.end || from + region.width <= block.start) continue;
      bytes += lesser(from + region.width, block.end) - greater(from, block.start);
      block.touch(from, from + region.width);
    }
  }
  if (region.slicePitch != 0 || region.depth == 1) return bytes;
  block.record().isUndercounted = true;
  return bytes * region.depth;
}

void addUses(Ref work, const Region& region, bool isWritten) {
  const uint64_t end =
      region.address + (region.depth - 1) * region.slicePitch + (region.height - 1) * region.pitch + region.width;
  for (Block* block = firstBlockEndingAfter(region.address); block != nullptr && block->start < end;
       block = firstBlockEndingAfter(block->end)) {
    AccessUseRecord use{};
    use.work = work;
    use.block = block->placed.ref;
    use.distinctBytes = touch(*block, region);
    (isWritten ? use.writtenBytes : use.readBytes) = use.distinctBytes;
    if (use.distinctBytes != 0 && hasRoom()) capture->append(use);
  }
}

// A source without an address is a memset's, or an array.
void record(AccessWorkRecord work, const Region& source, const Region& target) {
  const StateLock lock;
  work.bytes = target.width * target.height * target.depth;
  work.outcome = AccessOutcome::Measured;
  if (work.bytes == 0 || !hasRoom()) return;
  const Placed<AccessWorkRecord> placed = keep(work);
  if (!placed) return;
  if (call.depth != 0 && call.gpu == nullptr) call.transfer = placed.record;
  if (source.address != 0) addUses(placed.ref, source, false);
  if (target.address != 0) addUses(placed.ref, target, true);
}

int deviceAt(uint64_t address) {
  const StateLock lock;
  const Block* block = firstBlockEndingAfter(address);
  return block != nullptr && block->start <= address ? block->record().device : -1;
}

AccessDirection directionOf(bool isFromDevice, bool isToDevice) {
  if (isFromDevice) return isToDevice ? AccessDirection::D2d : AccessDirection::D2h;
  return isToDevice ? AccessDirection::H2d : AccessDirection::H2h;
}

}  // namespace

void onCopy(const Sanitizer_MemcpyData& copy) {
  const int from = deviceAt(copy.srcAddress);
  const int to = deviceAt(copy.dstAddress);
  AccessWorkRecord work = newWork(AccessKind::Copy, to >= 0 ? to : from);
  static_assert(static_cast<int>(AccessDirection::D2d) == SANITIZER_MEMCPY_DIRECTION_DEVICE_TO_DEVICE);
  work.direction = from >= 0 && to >= 0 && from != to ? AccessDirection::P2p : AccessDirection(copy.direction);
  if (work.direction == AccessDirection::Unknown) {
    work.direction = directionOf(from >= 0 || copy.srcAddress == 0, to >= 0 || copy.dstAddress == 0);
  }
  call.hasCopied = true;
  const uint64_t height = greater<uint64_t>(copy.height, 1);
  const uint64_t depth = greater<uint64_t>(copy.depth, 1);
  const uint64_t width = height * depth == 1 ? copy.size : copy.width;
  const CUDA_MEMCPY3D volume = call.volume != nullptr ? *call.volume : CUDA_MEMCPY3D{};
  record(work, {copy.srcAddress, width, height, depth, copy.srcPitch, copy.srcPitch * volume.srcHeight},
         {copy.dstAddress, width, height, depth, copy.dstPitch, copy.dstPitch * volume.dstHeight});
}

void onUnknownCopy() {
  AccessWorkRecord work = newWork(AccessKind::Copy, -1);
  work.outcome = AccessOutcome::UnknownCopy;
  const StateLock lock;
  if (hasRoom()) capture->append(work);
}

void onMemset(const Sanitizer_MemsetData& memset) {
  const uint64_t width = memset.width * memset.elementSize;
  record(newWork(AccessKind::Memset, deviceAt(memset.address)), {},
         {memset.address, width, greater<uint64_t>(memset.height, 1), 1, memset.pitch, 0});
}

void onStreamOperation(const Sanitizer_BatchMemopData& operation) {
  const uint64_t width = operation.type == SANITIZER_BATCH_MEMOP_TYPE_64B ? 8 : 4;
  const StateLock lock;
  Block* block = firstBlockEndingAfter(operation.address);
  if (block == nullptr || block->start > operation.address) return;
  block->touch(operation.address, operation.address + width);
  block->record().isShared = true;  // Such words are signals between streams, processes or devices.
}

}  // namespace tidemark::access
