// The history holds past values of tallies and other counters, from which a reader works out what happened in any
// interval. Time is cut into steps, and a counter saves its old value when it first changes in a new step. Sizes and
// NUMA counts use a second history with coarser steps.
#pragma once
#include "core/counters/history_pages.h"

namespace tidemark {

// Writes one thread's part of the history. Must start zeroed.
class HistoryWriter {
 public:
  // Call before a tally changes.
  TM_INLINE void advance(TallyRecord& tally, Ref ref, uint64_t time) {
    if (TM_UNLIKELY((time ^ tally.lastTime) >> load(process.record->historyShift) != 0)) return save(tally, ref, time);
    tally.lastTime = time;
  }

  // Only tallies check the time at every change. For other counters, a thread drops its cached pointers to them when a
  // new step begins. The lookup that follows saves their old values.
  TM_INLINE bool isPastStep(uint64_t time) const { return time >= stepEnd_; }
  void endStep() { stepEnd_ = 0; }
  // Returns whether a coarse step begins too.
  bool beginStep(uint64_t time);

  // Call before a record's counters first change in a step. `first` identifies the first of them: it is the record's
  // ref plus that counter's index in the record.
  void keep(Ref first, uint32_t& stamp, const uint64_t* counters, size_t count);
  void keepCoarsely(Ref first, uint32_t& stamp, const uint64_t* counters, size_t count);
  // Returns false only if `keep` would do nothing.
  TM_INLINE bool isBehind(uint32_t stamp) const {
    return stamp != stampOf(stepTime_, load(process.record->historyShift));
  }

 private:
  struct TallyState {
    Ref tally;
    uint32_t stamp;
    uint64_t allocated[2];
    uint64_t freed[2];
  };
  struct CounterState {
    Ref counter;
    uint32_t stamp;
    uint64_t value;
  };

  void save(TallyRecord& tally, Ref ref, uint64_t time);
  template <class Pages>
  void keepIn(Pages& pages, const HistoryScale& scale, Ref first, uint32_t& stamp, const uint64_t* counters,
              size_t count);

  uint64_t stepEnd_;
  uint64_t stepTime_;
  HistoryPages<HistoryPageRecord, TallyState> tallies_;
  HistoryPages<CounterPageRecord, CounterState> counters_;
  HistoryPages<CoarsePageRecord, CounterState> coarse_;
};

}  // namespace tidemark
