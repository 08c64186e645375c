#pragma once
#include <stdint.h>

namespace tidemark::cuda {

// One side of a copy or memset. An array has the address 0.
struct Side {
  uint64_t address;
  uint64_t pitch;
  uint64_t slicePitch;
};

// `depth` slices of `height` rows of `width` bytes.
struct Operands {
  Side source;
  Side target;
  uint64_t width;
  uint64_t height;
  uint64_t depth;

  bool empty() const { return width == 0 || height == 0 || depth == 0; }

  // From the first byte of a side to its last.
  uint64_t span(const Side& side) const { return (depth - 1) * side.slicePitch + (height - 1) * side.pitch + width; }

  template <class Record>
  void writeTo(Record& record) const {
    record.source = source.address;
    record.target = target.address;
    record.width = width;
    record.height = height;
    record.depth = depth;
    record.sourcePitch = source.pitch;
    record.targetPitch = target.pitch;
    record.sourceSlicePitch = source.slicePitch;
    record.targetSlicePitch = target.slicePitch;
  }
};

}  // namespace tidemark::cuda
