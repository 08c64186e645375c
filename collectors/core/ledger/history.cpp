#include "core/ledger/history.h"

#include "core/ledger/recorder.h"

namespace tidemark {
namespace {

struct Entry {
  Ref tally;
  uint32_t time;
  uint64_t allocated[2];
  uint64_t freed[2];
};

constexpr uint32_t kPageEntries = 50;
constexpr uint64_t kMostSteps = 256;
constexpr uint64_t kFewestSteps = 16;
constexpr uint64_t kPageBudget = (8 << 20) / (kPageEntries * sizeof(Entry));

}  // namespace

// Past its budget, the history gets coarser. Each time the budget grows a little, since pages are per thread.
Ref HistoryWriter::newPage(uint64_t time) {
  const uint32_t shift = load(process.record->historyShift);
  for (unsigned level = kFirstHistoryShift; level < shift; level++) {
    if (const Ref stale = pages_[level]) {
      pages_[level] = process.capture.at<HistoryPageRecord>(stale).next;
      return stale;
    }
  }
  if (atomicAdd(ledger.historyPages, 1) > kPageBudget && time >> shift >= 2 * kFewestSteps) {
    if (compareAndSwap(process.record->historyShift, shift, shift + 1)) store(ledger.historyPages, kPageBudget * 7 / 8);
  }
  const Placed<HistoryPageRecord> page = process.capture.reserve<HistoryPageRecord>(kPageEntries * sizeof(Entry));
  return page ? page.publish() : 0;
}

HistoryPageRecord* HistoryWriter::pageWithRoom(unsigned level, uint64_t time) {
  if (pages_[level] != 0) {
    auto& page = process.capture.at<HistoryPageRecord>(pages_[level]);
    if (page.used < kPageEntries) return &page;
  }
  const Ref ref = newPage(time);
  if (ref == 0) return nullptr;
  auto& page = process.capture.at<HistoryPageRecord>(ref);
  store(page.used, 0);
  store(page.level, level);
  page.next = pages_[level];
  pages_[level] = ref;
  return &page;
}

void HistoryWriter::save(TallyRecord& tally, Ref ref, uint64_t time) {
  const uint64_t last = tally.lastTime;
  if (time < last) return;  // Another thread read the clock later, and came first.
  if (time / kMostSteps != 0) atomicRaise(process.record->historyShift, bitWidth(time / kMostSteps));
  const uint32_t shift = load(process.record->historyShift);
  const unsigned level = bitWidth(time ^ last) - 1;
  if (level >= shift && (tally.allocated[0] != 0 || tally.freed[0] != 0)) {
    if (HistoryPageRecord* page = pageWithRoom(level, time)) {
      reinterpret_cast<Entry*>(page + 1)[page->used] = {ref,
                                                        static_cast<uint32_t>(last >> shift << 6 | shift),
                                                        {tally.allocated[0], tally.allocated[1]},
                                                        {tally.freed[0], tally.freed[1]}};
      store(page->used, page->used + 1);
    } else {
      noteLoss();
    }
  }
  store(tally.lastTime, time);
}

}  // namespace tidemark
