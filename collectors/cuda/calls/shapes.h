// Turns the driver's descriptions of copies and memsets into Operands.
#pragma once
#include "cuda/calls/operands.h"
#include "cuda/calls/pointers.h"

namespace tidemark::cuda {

inline uint64_t baseOf(CUmemorytype type, const void* host, CUdeviceptr device) {
  if (type == CU_MEMORYTYPE_ARRAY) return 0;
  return type == CU_MEMORYTYPE_HOST ? addressOf(host) : device;
}

inline Side sideAt(uint64_t base, uint64_t x, uint64_t y, uint64_t z, uint64_t pitch, uint64_t rows) {
  if (base == 0) return {};
  return {base + x + (y + z * rows) * pitch, pitch, pitch * rows};
}

inline Operands operandsOf(const CUDA_MEMCPY2D& copy) {
  const uint64_t source = baseOf(copy.srcMemoryType, copy.srcHost, copy.srcDevice);
  const uint64_t target = baseOf(copy.dstMemoryType, copy.dstHost, copy.dstDevice);
  return {sideAt(source, copy.srcXInBytes, copy.srcY, 0, copy.srcPitch, 0),
          sideAt(target, copy.dstXInBytes, copy.dstY, 0, copy.dstPitch, 0), copy.WidthInBytes, copy.Height, 1};
}

// For CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
template <class Copy, class = decltype(Copy::srcLOD)>
Operands operandsOf(const Copy& copy) {
  const uint64_t source = baseOf(copy.srcMemoryType, copy.srcHost, copy.srcDevice);
  const uint64_t target = baseOf(copy.dstMemoryType, copy.dstHost, copy.dstDevice);
  return {sideAt(source, copy.srcXInBytes, copy.srcY, copy.srcZ, copy.srcPitch, copy.srcHeight),
          sideAt(target, copy.dstXInBytes, copy.dstY, copy.dstZ, copy.dstPitch, copy.dstHeight), copy.WidthInBytes,
          copy.Height, copy.Depth};
}

// For each version of a memset node's parameters.
template <class Fill>
Operands operandsOfFill(const Fill& fill) {
  return {{}, {fill.dst, fill.pitch, 0}, fill.width * fill.elementSize, fill.height, 1};
}

}  // namespace tidemark::cuda
