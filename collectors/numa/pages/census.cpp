#include "numa/pages/census.h"

#include "numa/pages/placement.h"

namespace tidemark::numa {
namespace {

constexpr uint64_t kRestFactor = 50;    // It takes 2% of one thread.
constexpr uint64_t kMostLeaves = 4096;  // Past 8 GiB, only some are looked at.
constexpr size_t kFinestPages = 8;

bool hasNewPages;
uint64_t restUntil;
uint64_t pagesByNode[kMaxNodes];

// mincore refuses a range with a hole in it.
void readResidence(const Leaf& leaf, size_t first, size_t count, unsigned char* states) {
  bool isWanted = false;
  for (size_t i = first; i < first + count && !isWanted; i++) isWanted = leaf.pages[i].known;
  if (!isWanted || kernel::call(SYS_mincore, leaf.start + first * kPageBytes, count * kPageBytes, states + first) == 0)
    return;
  if (count <= kFinestPages) return;
  readResidence(leaf, first, count / 2, states);
  readResidence(leaf, first + count / 2, count / 2, states);
}

uint64_t countLeaf(const Leaf& leaf, uint64_t weight) {
  unsigned char states[Leaf::kPages] = {};
  readResidence(leaf, 0, Leaf::kPages, states);
  const bool isWhole = seesEveryFault();
  Page last{};
  uint64_t total = 0;
  for (size_t i = 0; i < Leaf::kPages; i++) {
    if (leaf.pages[i].known || isWhole) last = leaf.pages[i];
    if (!last.known || (states[i] & 1) == 0) continue;
    pagesByNode[last.node] += weight;
    total += weight;
  }
  return total;
}

void takeCensus() {
  const uint64_t stride = leaves.count / kMostLeaves + 1;
  uint64_t total = 0;
  uint64_t best = 0;
  uint64_t number = 0;
  topology.nodes.forEach([&](unsigned node) {
    pagesByNode[node] = 0;
    best += recording.nodes[node]->peakBytes / kPageBytes;
  });
  for (const Leaf* leaf = load(leaves.first); leaf != nullptr; leaf = leaf->next) {
    if (stride == 1 || mixHash(1, ++number) % stride == 0) total += countLeaf(*leaf, stride);
  }
  if (total <= best) return;
  topology.nodes.forEach([&](unsigned node) { recording.nodes[node]->peakBytes = pagesByNode[node] * kPageBytes; });
}

}  // namespace

void noteNewPages() {
  if (!load(hasNewPages)) store(hasNewPages, true);
}

void considerCensus() {
  if (!load(hasNewPages) || kernel::monotonicNs() < load(restUntil) || !recording.census.tryLock()) return;
  store(hasNewPages, false);
  // The thread's own clock, since it may lose its CPU meanwhile.
  timespec before{};
  timespec after{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
  takeCensus();
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
  const uint64_t ns = (after.tv_sec - before.tv_sec) * 1'000'000'000 + after.tv_nsec - before.tv_nsec;
  store(restUntil, kernel::monotonicNs() + kRestFactor * ns);
  recording.census.unlock();
}

}  // namespace tidemark::numa
