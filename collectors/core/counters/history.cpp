#include "core/counters/history.h"

#include "core/counters/recorder.h"

namespace tidemark {
namespace {

HistoryScale fineScale() { return {process.record->historyShift, recorder.historyPages, 256, 8 << 20}; }
HistoryScale coarseScale() { return {process.record->coarseShift, recorder.coarsePages, 64, 2 << 20}; }

}  // namespace

void HistoryWriter::save(TallyRecord& tally, Ref ref, uint64_t time) {
  const uint64_t last = tally.lastTime;
  if (time < last) return;  // Another thread read the clock later, and came first.
  const uint32_t shift = fineScale().shiftAt(time);
  const unsigned level = bitWidth(time ^ last) - 1;
  if (level >= shift && (tally.allocated[0] != 0 || tally.freed[0] != 0)) {
    tallies_.add(
        fineScale(), level, time,
        {ref, stampOf(last, shift), {tally.allocated[0], tally.allocated[1]}, {tally.freed[0], tally.freed[1]}});
  }
  store(tally.lastTime, time);
}

bool HistoryWriter::beginStep(uint64_t time) {
  const uint32_t coarseShift = coarseScale().shiftAt(time);
  const uint32_t shift = lesser(fineScale().shiftAt(time), coarseShift);
  const bool isCoarse = (time ^ stepTime_) >> coarseShift != 0;
  stepTime_ = time;
  stepEnd_ = ((time >> shift) + 1) << shift;
  return isCoarse;
}

template <class Pages>
void HistoryWriter::keepIn(Pages& pages, const HistoryScale& scale, Ref first, uint32_t& stamp,
                           const uint64_t* counters, size_t count) {
  const uint32_t shift = load(scale.shift);
  const uint64_t last = timeOfStamp(stamp);
  if (stamp != 0) {
    if (stepTime_ < last) return;  // Another thread came first.
    for (size_t i = 0; i < count && (stepTime_ ^ last) >> shift != 0; i++) {
      if (counters[i] == 0) continue;
      pages.add(scale, bitWidth(stepTime_ ^ last) - 1, stepTime_, {static_cast<Ref>(first + i), stamp, counters[i]});
    }
  }
  store(stamp, stampOf(stepTime_, shift));
}

void HistoryWriter::keep(Ref first, uint32_t& stamp, const uint64_t* counters, size_t count) {
  keepIn(counters_, fineScale(), first, stamp, counters, count);
}

void HistoryWriter::keepCoarsely(Ref first, uint32_t& stamp, const uint64_t* counters, size_t count) {
  keepIn(coarse_, coarseScale(), first, stamp, counters, count);
}

}  // namespace tidemark
