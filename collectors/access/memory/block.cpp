#include "access/memory/block.h"

namespace tidemark::access {

void Block::touchWord(uint64_t word, uint32_t marks) {
  if (marks == 0 || isAllTouched()) return;
  if (touched == nullptr && (touched = allocateZeroed<uint32_t>(words())) == nullptr) {
    record().isUndercounted = true;
    return;
  }
  const unsigned added = __builtin_popcount(marks & ~touched[word]);
  if (added == 0) return;
  touched[word] |= marks;

  AccessBlockRecord& kept = record();
  const uint64_t address = (start / kWordBytes + word) * kWordBytes;
  const uint64_t from = address + uint64_t{kSectorBytes} * __builtin_ctz(marks);
  kept.touchedFrom = touchedSectors == 0 ? from : lesser(kept.touchedFrom, from);
  kept.touchedUntil = greater(kept.touchedUntil, address + uint64_t{kSectorBytes} * bitWidth(marks));
  kept.heat[word * kWordBytes / kept.partBytes] += added;
  touchedSectors += added;
  if (isAllTouched()) touchAll();
}

void Block::touchAll() {
  AccessBlockRecord& kept = record();
  kept.touchedFrom = start - start % kSectorBytes;
  kept.touchedUntil = roundUp(end, kSectorBytes);
  uint64_t from = start - start % kWordBytes;
  for (uint32_t* part = kept.heat; from < end; from += kept.partBytes) {
    *part++ = (lesser(from + kept.partBytes, kept.touchedUntil) - greater(from, kept.touchedFrom)) / kSectorBytes;
  }
  touchedSectors = sectors();
  kept.isUnread = false;
  free(exchange(touched, nullptr));
}

void Block::touch(uint64_t from, uint64_t until) {
  if (from <= start && until >= end) return touchAll();
  until = lesser(until, end);
  for (from = greater(from, start); from < until && !isAllTouched(); from += kWordBytes - from % kWordBytes) {
    const uint64_t last = lesser(until - 1, from | (kWordBytes - 1));
    const uint32_t upToLast = ~0U >> (kSectorsPerWord - 1 - last / kSectorBytes % kSectorsPerWord);
    touchWord(from / kWordBytes - start / kWordBytes, upToLast & ~0U << from / kSectorBytes % kSectorsPerWord);
  }
}

void Block::release() {
  if (--references != 0) return;
  free(touched);
  if (placed.ref == 0) free(placed.record);
  free(this);
}

}  // namespace tidemark::access
