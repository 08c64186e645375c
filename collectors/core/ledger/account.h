// What one thread keeps for one gauge.
#pragma once
#include "core/ledger/gauge.h"
#include "core/ledger/size_counts.h"

namespace tidemark {

struct Account {
  GaugeLink gauge;
  uint16_t shareThread;  // Whose blocks `share` counts: a cache of `shares`.
  ThreadShareRecord* share;
  WordMap shares;
  SizeCounts sizes;
};

}  // namespace tidemark
