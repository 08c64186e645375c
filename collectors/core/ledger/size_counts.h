// One thread's counts of the sizes asked of one gauge: by exact size, over time, and against lifetime.
#pragma once
#include "core/process/word_map.h"

namespace tidemark {

// Must start zeroed.
class SizeCounts {
 public:
  TM_INLINE void allocated(Ref gauge, uint64_t bytes, uint64_t count, uint64_t time) {
    Ref ref = TM_LIKELY(bytes < kDirectSizes) ? direct_[bytes] : others_.find(bytes);
    if (TM_UNLIKELY(ref == 0) && (ref = addSize(gauge, bytes)) == 0) return;
    process.capture.at<SizeCountRecord>(ref).count += count;
    SizeClassRecord* sizeClass = classOf(gauge, bytes);
    if (TM_UNLIKELY(sizeClass == nullptr)) return;
    while (TM_UNLIKELY(time >> sizeClass->timeShift >= kTimeBuckets)) halveResolution(*sizeClass);
    sizeClass->byTime[time >> sizeClass->timeShift] += count;
  }

  TM_INLINE void freed(Ref gauge, uint64_t bytes, uint64_t count, uint64_t lifetime) {
    if (SizeClassRecord* sizeClass = classOf(gauge, bytes)) sizeClass->byLifetime[bitWidth(lifetime) - 1] += count;
  }

 private:
  static constexpr size_t kDirectSizes = 1024;
  static constexpr size_t kTimeBuckets = sizeof SizeClassRecord::byTime / sizeof(uint64_t);

  TM_INLINE SizeClassRecord* classOf(Ref gauge, uint64_t bytes) {
    const unsigned bits = bitWidth(bytes) - (bytes == 0 ? 1 : 0);
    return TM_LIKELY(classes_[bits] != nullptr) ? classes_[bits] : addClass(gauge, bits);
  }
  Ref addSize(Ref gauge, uint64_t bytes);
  TM_COLD SizeClassRecord* addClass(Ref gauge, unsigned bits);
  static TM_COLD void halveResolution(SizeClassRecord& sizeClass);

  SizeClassRecord* classes_[65];
  WordMap others_;
  WordMap rounded_;
  Ref direct_[kDirectSizes];
};

}  // namespace tidemark
