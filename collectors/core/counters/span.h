// A span is a stretch of the run, such as one test, whose own blocks are counted a second time. That gives it a peak
// which owes nothing to what came before, and the program can read it at once. One span is open at a time.
//
// Each site's share of the span's peaks is kept as in gauge.h. The shares are written to the capture when the span
// ends.
#pragma once
#include "core/counters/block_table.h"
#include "core/counters/gauge.h"
#include "core/process/word_map.h"

namespace tidemark {

struct SpanLevel {
  int64_t live;
  int64_t peak;
};

struct SpanSite;

struct Span {
  SpinLock lock;
  Ref name;
  uint32_t number;
  uint64_t start;
  uint64_t objectSampleBytes;
  SpanSite* firstSite;
  WordMap sites;  // By tally. They are reused by later spans.
  // The host's spaces together. Python's small objects count in place of their arenas, which earlier code has mapped.
  SpanLevel host;
  SpanLevel levels[kMaxGauges];
};

inline PerProcess<Span> span;

inline bool isOfSpan(uint64_t blockTime) {
  return static_cast<int64_t>((blockTime - span.start) << (64 - kTimeBits)) >= 0;
}

// These run under a RecursionGuard.
void beginSpan(const char* name, uint64_t objectSampleBytes);
void endSpan();
// `blockTime` is when the block was allocated, and `bytes` is negative for a release.
TM_COLD void countInSpan(Ref tally, uint64_t blockTime, int64_t bytes);
// Of the GPU that has the most, if the space has several.
SpanLevel spanLevelOf(Space space);

}  // namespace tidemark
