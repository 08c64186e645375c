#include "pools/ranges.h"

#include "core/counters/sites.h"
#include "core/process/startup.h"
#include "core/stacks/stack_table.h"
#include "pools/api.h"
#include "pools/state.h"

namespace tidemark::pools {
namespace {

// A name such as "iter 123" makes new sites at every step. After this many, ranges that differ only in their numbers
// share a site, and after as many again all new ones do.
constexpr size_t kExactSites = 20'000;
constexpr size_t kMaxDepth = 32;

enum class Numbers : uint8_t { Kept, Hidden };

// As the reader writes a range: "epoch > solver:solve". It needs process.tables.
class RangeText {
 public:
  RangeText(Ref range, Numbers numbers) : numbers_(numbers) {
    const CudaRangePathRecord* levels[kMaxDepth];
    size_t depth = 0;
    for (; range != 0 && depth < kMaxDepth; range = levels[depth++]->parent) {
      levels[depth] = &process.capture.at<CudaRangePathRecord>(range);
    }
    if (range != 0) add("... > ", 6);
    while (depth-- > 0) {
      if (addText(levels[depth]->domain)) add(":", 1);
      addText(levels[depth]->name);
      if (depth > 0) add(" > ", 3);
    }
  }

  Ref intern() const { return internText(text_); }

 private:
  static bool isDigit(char letter) { return letter >= '0' && letter <= '9'; }

  void add(const char* text, size_t length) {
    for (size_t at = 0; at < length && length_ + 1 < sizeof text_; at++) {
      if (numbers_ == Numbers::Kept || !isDigit(text[at])) {
        text_[length_++] = text[at];
      } else if (at == 0 || !isDigit(text[at - 1])) {
        text_[length_++] = '#';
      }
    }
  }

  bool addText(Ref text) {
    const size_t length = text != 0 ? process.capture.at<BlobRecord>(text).length : 0;
    if (length > 0) add(process.capture.blobData(text), length);
    return length > 0;
  }

  Numbers numbers_;
  size_t length_ = 0;
  char text_[1024] = {};
};

Ref textOf(Ref range, Numbers numbers) {
  return state->rangeTexts.obtain(uint64_t{range} << 1 | static_cast<uint64_t>(numbers), [&] {
    const Held held(process.tables);
    return held ? RangeText(range, numbers).intern() : 0;
  });
}

uint64_t keyOf(api::Stack stack, Ref name) { return mixHash(mixHash(8, wordOf(stack)), name) | 1; }

}  // namespace

Ref nameOfRange(Ref range, api::Stack stack) {
  WordMap& names = state->rangeNames;
  if (names.count() < kExactSites)
    return names.obtain(keyOf(stack, range), [&] { return textOf(range, Numbers::Kept); });
  if (const Ref exact = names.find(keyOf(stack, range))) return exact;

  if (!exchange(state->mergesRanges, true)) {
    notice("pool-range-names",
           "tensors were allocated in 20,000 pairs of a stack and an NVTX range; in the pool space, later ranges have "
           "# for their numbers, and after as many again they are named (other)");
  }
  const Ref merged = textOf(range, Numbers::Hidden);
  if (names.count() < 2 * kExactSites) return names.obtain(keyOf(stack, merged), [&] { return merged; });
  if (names.find(keyOf(stack, merged)) != 0) return merged;
  const Held held(process.tables);
  return held ? internText("(other)") : 0;
}

}  // namespace tidemark::pools

namespace tidemark::api {

void followRange(const Ref* innermost) { pools::followedRange = innermost; }

}  // namespace tidemark::api
