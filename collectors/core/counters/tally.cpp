#include "core/counters/tally.h"

namespace tidemark {

// A thread that seldom comes to a contended site goes on using the shared tally, which keeps the capture small.
Ref OpenTally::choose(Thread& thread, Ref shared) {
  constexpr uint32_t kWritesPerTally = 61;
  auto& original = process.capture.at<TallyRecord>(shared);
  if (++thread.contendedWrites % kWritesPerTally != 0 && tryLock(original)) return shared;
  const Placed<TallyRecord> tally = process.capture.reserve<TallyRecord>(0, kCacheLine);
  if (!tally || !thread.privateTallies.set(shared, tally.ref)) {
    noteLoss();
    return 0;
  }
  tally->site = original.site;
  tally->gaugeIndex = original.gaugeIndex;
  tally->minSize = tally->minLifetime = UINT64_MAX;
  store(original.contended, 1);
  return tally.publish();
}

void OpenTally::countResize(HistoryWriter& history, Resize how, uint64_t oldBytes, uint64_t bytes,
                            uint64_t weight) const {
  TallyRecord& tally = *own_;
  const auto jump = static_cast<int64_t>(bytes - oldBytes);
  if (tally.growth == 0) {
    GrowthRecord first{};
    first.site = tally.site;
    first.minJump = first.maxJump = jump;
    tally.growth = process.capture.append(first);
    if (tally.growth == 0) return noteLoss();
  }
  auto& growth = process.capture.at<GrowthRecord>(tally.growth);
  if (history.isBehind(growth.stamp)) {
    const uint64_t counters[] = {growth.reallocs, growth.movedBytes, growth.copies,    growth.copiedBytes,
                                 growth.grows,    growth.smallGrows, growth.grownBytes};
    history.keep(tally.growth, growth.stamp, counters, sizeof counters / sizeof *counters);
  }
  if (how == Resize::Copied) {
    growth.copies += weight;
    growth.copiedBytes += weight * oldBytes;
  } else {
    growth.reallocs += weight;
    growth.reallocBytes += weight * bytes;
  }
  if (how == Resize::Moved) {
    growth.moves += weight;
    growth.movedBytes += weight * lesser(oldBytes, bytes);
  }
  if (jump > 0) {
    growth.grows += weight;
    growth.grownBytes += weight * jump;
    if (bytes - oldBytes < oldBytes / 8) growth.smallGrows += weight;
  }
  growth.minJump = lesser(growth.minJump, jump);
  growth.maxJump = greater(growth.maxJump, jump);
}

}  // namespace tidemark
