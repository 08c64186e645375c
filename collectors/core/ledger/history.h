// Past states of tallies, from which a reader tells what was live at any moment. The steps double as the run grows,
// and the pages of the finer ones are used again. See HistoryPage in src/capture/records.
#pragma once
#include "core/process/clock.h"

namespace tidemark {

inline constexpr uint32_t kFirstHistoryShift = 18;  // About a millisecond.

// One thread's pages. Must start zeroed.
class HistoryWriter {
 public:
  // Call before a tally changes.
  TM_INLINE void advance(TallyRecord& tally, Ref ref, uint64_t time) {
    if (TM_UNLIKELY((time ^ tally.lastTime) >> load(process.record->historyShift) != 0)) return save(tally, ref, time);
    tally.lastTime = time;
  }

 private:
  void save(TallyRecord& tally, Ref ref, uint64_t time);
  HistoryPageRecord* pageWithRoom(unsigned level, uint64_t time);
  Ref newPage(uint64_t time);

  Ref pages_[64];  // Per level, a list with the newest first.
};

}  // namespace tidemark
