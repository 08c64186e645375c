#include "access/memory/silent_copies.h"

#include "access/memory/transfers.h"

namespace tidemark::access {
namespace {

// `stream` is the place of that parameter in the call's asynchronous form.
bool wasSilent(const DriverCall& made, size_t stream) {
  return made.succeeded && !call.hasCopied && !(made.isAsync && isCaptured(made, stream));
}

// An array has the address 0.
Sanitizer_MemcpyData copyOf(uint64_t target, uint64_t source, uint64_t width) {
  Sanitizer_MemcpyData copy{};
  copy.dstAddress = target;
  copy.srcAddress = source;
  copy.size = copy.width = width;
  return copy;
}

uint64_t addressOf(CUmemorytype type, const void* host, uint64_t device, uint64_t offset) {
  if (type == CU_MEMORYTYPE_ARRAY) return 0;
  return (type == CU_MEMORYTYPE_HOST ? reinterpret_cast<uint64_t>(host) : device) + offset;
}

// The rows are counted from the start of each side's memory.
template <class Shape>
Sanitizer_MemcpyData copyIn(const Shape& shape, uint64_t targetRow, uint64_t sourceRow) {
  Sanitizer_MemcpyData copy = copyOf(
      addressOf(shape.dstMemoryType, shape.dstHost, shape.dstDevice, targetRow * shape.dstPitch + shape.dstXInBytes),
      addressOf(shape.srcMemoryType, shape.srcHost, shape.srcDevice, sourceRow * shape.srcPitch + shape.srcXInBytes),
      shape.Height != 0 ? shape.WidthInBytes : 0);
  copy.height = shape.Height;
  copy.dstPitch = shape.dstPitch;
  copy.srcPitch = shape.srcPitch;
  return copy;
}

}  // namespace

void afterPlaneCopy(const DriverCall& made) {
  if (!wasSilent(made, 1)) return;
  const auto& plane = *made.pointer<CUDA_MEMCPY2D>(0);
  onCopy(copyIn(plane, plane.dstY, plane.srcY));
}

void afterVolumeCopy(const DriverCall& made) {
  if (!wasSilent(made, 1)) return;
  const CUDA_MEMCPY3D& volume = *call.volume;
  Sanitizer_MemcpyData copy =
      copyIn(volume, volume.dstZ * volume.dstHeight + volume.dstY, volume.srcZ * volume.srcHeight + volume.srcY);
  copy.depth = volume.Depth;
  if (volume.Depth != 0) onCopy(copy);
}

void afterCopyToArray(const DriverCall& made) {
  if (wasSilent(made, 4)) onCopy(copyOf(0, made.words[2], made.words[3]));
}

void afterCopyFromArray(const DriverCall& made) {
  if (wasSilent(made, 4)) onCopy(copyOf(made.words[0], 0, made.words[3]));
}

void afterCopyWithAttributes(const DriverCall& made) {
  if (wasSilent(made, 4)) onCopy(copyOf(made.words[0], made.words[1], made.words[2]));
}

void afterBatchCopy(const DriverCall& made) {
  if (!made.succeeded || call.hasCopied) return;
  for (size_t index = 0; index < made.words[3]; index++) {
    const auto item = [&](size_t list) { return made.pointer<uint64_t>(list)[index]; };
    onCopy(copyOf(item(0), item(1), item(2)));
  }
}

void afterUnknownCopy(const DriverCall& made) {
  if (made.succeeded && !call.hasCopied) onUnknownCopy();
}

}  // namespace tidemark::access
