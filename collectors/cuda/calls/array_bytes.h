// The size of a CUDA array as it was asked for, without the driver's padding.
#pragma once
#include <cuda.h>

#include "core/base.h"

namespace tidemark::cuda {

// Formats go by their numbers in cuda.h, since each release adds some.
inline uint64_t bitsPerElement(unsigned format, unsigned channels) {
  constexpr uint8_t kNormalised[] = {8, 16, 32, 16, 32, 64};  // 1, 2 and 4 channels of 8 bits, then of 16.
  constexpr uint8_t kVideo[] = {24, 0, 24, 16, 32, 32, 16, 32, 32, 32, 32};  // P010 to Y410.
  constexpr uint8_t kLaterVideo[] = {12, 64, 24, 48, 24, 48};                // NV12 to 16-bit semi-planar YUV444.
  if (format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8) return 8 * channels;
  if (format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16) return 16 * channels;
  if (format == CU_AD_FORMAT_HALF) return 16 * channels;
  if (format <= CU_AD_FORMAT_FLOAT) return 32 * channels;
  if (format >= 0xc0 && format <= 0xcb) return kNormalised[(format - 0xc0) % 6];
  if (format == 0x91 || format == 0x92 || format == 0x97 || format == 0x98) return 4;  // BC1 and BC4.
  if (format >= 0x93 && format <= 0x9e) return 8;                                      // The other compressed ones.
  if (format >= 0x9f && format <= 0xa9) return kVideo[format - 0x9f];
  if (format >= 0xb0 && format <= 0xb5) return kLaterVideo[format - 0xb0];
  return 32;
}

// Sparse and deferred arrays have no memory of their own.
inline uint64_t arrayBytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels) {
  if ((array.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool layered = (array.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const unsigned possible = bitWidth(array.Width | array.Height | (layered ? 0 : array.Depth));
  uint64_t elements = 0;
  for (unsigned level = 0; level < lesser(greater(levels, 1U), possible); level++) {
    const auto at = [](size_t size, unsigned halvings) { return greater<uint64_t>(size >> halvings, 1); };
    elements += at(array.Width, level) * at(array.Height, level) * at(array.Depth, layered ? 0 : level);
  }
  return elements * bitsPerElement(array.Format, array.NumChannels) / 8;
}

}  // namespace tidemark::cuda
