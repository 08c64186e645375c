#include "core/counters/span.h"

#include "core/counters/sites.h"

namespace tidemark {

struct SpanSite {
  struct Share {
    int64_t seenPeak;
    int64_t atPeak;
  };

  SpanSite* next;
  uint32_t spanNumber;
  Ref site;
  uint16_t gauge;
  bool isOfHost;
  int64_t live;
  Share ofGauge;
  Share ofHost;

  int64_t atPeak(const Share& share, const SpanLevel& level) const {
    return share.seenPeak == level.peak ? share.atPeak : live;
  }
  // Call before `live` changes.
  void change(Share& share, SpanLevel& level, int64_t bytes) const {
    share = {level.peak, atPeak(share, level)};
    level.live += bytes;
    level.peak = greater(level.peak, level.live);
  }
};

namespace {

SpanSite* siteOf(Ref tally) {
  auto* site = reinterpret_cast<SpanSite*>(
      span.sites.obtain(tally, [] { return reinterpret_cast<uintptr_t>(allocatePrivate<SpanSite>()); }));
  if (site == nullptr || site->spanNumber == span.number) return site;
  const TallyRecord& counters = process.capture.at<TallyRecord>(tally);
  const Space space = spaceOfGauge(counters.gaugeIndex);
  const bool isOfHost =
      space == Space::Heap || space == Space::Custom || (space == Space::Mmap && tally != load(sites.pythonArenas));
  *site = {span.firstSite, span.number, counters.site, counters.gaugeIndex, isOfHost, 0, {}, {}};
  return span.firstSite = site;
}

void writeSpan() {
  const Ref ref = process.capture.append(SpanRecord{{}, span.name, span.start, now()});
  if (ref == 0) return noteLoss();
  for (const SpanSite* site = span.firstSite; site != nullptr; site = site->next) {
    const int64_t atPeak = site->atPeak(site->ofGauge, span.levels[site->gauge]);
    const int64_t atHostPeak = site->isOfHost ? site->atPeak(site->ofHost, span.host) : 0;
    if (atPeak == 0 && atHostPeak == 0 && site->live == 0) continue;
    if (process.capture.append(SpanSiteRecord{{}, ref, site->site, site->isOfHost, atPeak, atHostPeak, site->live}) ==
        0)
      noteLoss();
  }
}

}  // namespace

void beginSpan(const char* name, uint64_t objectSampleBytes) {
  const Held held(span.lock);
  if (!held) return;
  span.name = process.capture.text(name);
  span.number++;
  store(span.objectSampleBytes, objectSampleBytes);
  span.firstSite = nullptr;
  span.host = {};
  memset(span.levels, 0, sizeof span.levels);
  span.start = local.thread->clock.readExactly().time & ~kScanMarkBits;
  store(process.isInSpan, true);
}

void endSpan() {
  const Held held(span.lock);
  if (!held || !exchange(process.isInSpan, false)) return;
  writeSpan();
  store(span.objectSampleBytes, 0);
}

void countInSpan(Ref tally, uint64_t blockTime, int64_t bytes) {
  const Held held(span.lock);
  if (!held || !process.isInSpan || !isOfSpan(blockTime)) return;
  SpanSite* site = siteOf(tally);
  if (site == nullptr) return noteLoss();
  // Another thread's block may have come between the span's start and its opening.
  bytes = greater(bytes, -site->live);
  site->change(site->ofGauge, span.levels[site->gauge], bytes);
  if (site->isOfHost) site->change(site->ofHost, span.host, bytes);
  site->live += bytes;
}

SpanLevel spanLevelOf(Space space) {
  SpanLevel most{};
  for (unsigned gauge = 0; gauge < kMaxGauges; gauge++) {
    const SpanLevel& level = span.levels[gauge];
    if (level.peak != 0 && spaceOfGauge(gauge) == space)
      most = {greater(most.live, level.live), greater(most.peak, level.peak)};
  }
  return most;
}

}  // namespace tidemark
