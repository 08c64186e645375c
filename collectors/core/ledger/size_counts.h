// One thread's counts of the sizes asked of one gauge: by exact size, over time, and against lifetime.
#pragma once
#include "core/process/word_map.h"

namespace tidemark {

// Must start zeroed.
class SizeCounts {
 public:
  void open(Ref gauge) { gauge_ = gauge; }

  TM_INLINE void allocated(uint64_t bytes, uint64_t count, uint64_t time) {
    Ref ref = TM_LIKELY(bytes < kDirectSizes) ? direct_[bytes] : others_.find(bytes);
    if (TM_UNLIKELY(ref == 0) && (ref = addSize(bytes)) == 0) return;
    process.capture.at<SizeCountRecord>(ref).count += count;
    SizeClassRecord* sizeClass = classOf(bytes);
    if (TM_UNLIKELY(sizeClass == nullptr)) return;
    while (TM_UNLIKELY(time >> sizeClass->timeShift >= kTimeBuckets)) halveResolution(*sizeClass);
    sizeClass->byTime[time >> sizeClass->timeShift] += count;
  }

  TM_INLINE void freed(uint64_t bytes, uint64_t count, uint64_t lifetime) {
    if (SizeClassRecord* sizeClass = classOf(bytes)) sizeClass->byLifetime[bitWidth(lifetime) - 1] += count;
  }

 private:
  static constexpr size_t kDirectSizes = 1024;
  static constexpr size_t kTimeBuckets = sizeof SizeClassRecord::byTime / sizeof(uint64_t);

  TM_INLINE SizeClassRecord* classOf(uint64_t bytes) {
    const unsigned bits = bitWidth(2 * bytes) - 1;
    return TM_LIKELY(classes_[bits] != nullptr) ? classes_[bits] : addClass(bits);
  }
  Ref addSize(uint64_t bytes);
  TM_COLD SizeClassRecord* addClass(unsigned bits);
  static TM_COLD void halveResolution(SizeClassRecord& sizeClass);

  Ref gauge_;
  SizeClassRecord* classes_[64];
  WordMap others_;
  WordMap rounded_;
  Ref direct_[kDirectSizes];
};

}  // namespace tidemark
