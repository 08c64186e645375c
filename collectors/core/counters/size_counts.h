// One thread's counts of the sizes asked of one gauge: by exact size, over time, and against lifetime.
#pragma once
#include "core/counters/history.h"
#include "core/process/word_map.h"

namespace tidemark {

// Must start zeroed.
class SizeCounts {
 public:
  void open(Ref gauge, HistoryWriter& history) {
    gauge_ = gauge;
    history_ = &history;
  }
  // Drops the cached records. Each is then looked up again before it next changes, which saves its value in the
  // history.
  void forget();

  TM_INLINE void allocated(uint64_t bytes, uint64_t count, uint64_t time) {
    Ref ref = TM_LIKELY(bytes < kDirectSizes) ? direct_[bytes] : others_.find(bytes);
    if (TM_UNLIKELY(ref == 0) && (ref = findSize(bytes)) == 0) return;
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
    return TM_LIKELY(classes_[bits] != nullptr) ? classes_[bits] : findClass(bits);
  }
  Ref findSize(uint64_t bytes);
  Ref addSize(uint64_t bytes);
  TM_COLD SizeClassRecord* findClass(unsigned bits);
  static TM_COLD void halveResolution(SizeClassRecord& sizeClass);

  Ref gauge_;
  HistoryWriter* history_;
  // The next three cache the records that were used in this coarse step. Those after them hold every record.
  SizeClassRecord* classes_[64];
  WordMap others_;
  Ref direct_[kDirectSizes];
  Ref allClasses_[64];
  Ref allDirect_[kDirectSizes];
  WordMap allOthers_;
  WordMap rounded_;
};

}  // namespace tidemark
