#include "core/ledger/size_counts.h"

#include "core/ledger/recorder.h"

namespace tidemark {
namespace {

constexpr size_t kExactSizesPerThread = 4096;
constexpr uint32_t kExactSizesPerProcess = 1 << 16;
constexpr unsigned kRoundedBits = 4;
constexpr unsigned kFirstTimeShift = 14;

}  // namespace

Ref SizeCounts::addSize(uint64_t bytes) {
  const auto append = [&](uint64_t size, bool rounded) {
    const Ref ref = process.capture.append(SizeCountRecord{{}, gauge_, size, 0, rounded});
    if (ref == 0) noteLoss();
    return ref;
  };
  if (bytes < kDirectSizes) return direct_[bytes] = append(bytes, false);
  if (others_.count() < kExactSizesPerThread && load(ledger.exactSizes) < kExactSizesPerProcess) {
    atomicAdd(ledger.exactSizes, 1);
    return others_.obtain(bytes, [&] { return append(bytes, false); });
  }
  const unsigned dropped = bitWidth(bytes) - kRoundedBits;
  const uint64_t size = bytes >> dropped << dropped;
  return rounded_.obtain(size, [&] { return append(size, true); });
}

SizeClassRecord* SizeCounts::addClass(unsigned bits) {
  const Placed<SizeClassRecord> sizeClass = process.capture.reserve<SizeClassRecord>(0, kCacheLine);
  if (!sizeClass) {
    noteLoss();
    return nullptr;
  }
  sizeClass->gauge = gauge_;
  sizeClass->sizeBits = bits;
  sizeClass->timeShift = kFirstTimeShift;
  sizeClass.publish();
  return classes_[bits] = sizeClass.record;
}

void SizeCounts::halveResolution(SizeClassRecord& sizeClass) {
  uint64_t* counts = sizeClass.byTime;
  for (size_t i = 0; i < kTimeBuckets; i++) counts[i] = i < kTimeBuckets / 2 ? counts[2 * i] + counts[2 * i + 1] : 0;
  sizeClass.timeShift++;
}

}  // namespace tidemark
