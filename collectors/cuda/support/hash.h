// A fast hash of bytes, for names and for the contents of copies. It is not meant to resist an attacker.
#pragma once
#include <string.h>

#include "core/base.h"

namespace tidemark::cuda {

// One-to-one in each argument, so a change of a single word always changes the result.
TM_INLINE uint64_t stir(uint64_t state, uint64_t word) {
  const uint64_t sum = state + word * 0xd6e8feb86659fd93;
  return (sum << 29 | sum >> 35) * 0x9e3779b97f4a7c15;
}

inline uint64_t hashBytes(const void* data, size_t length, uint64_t seed = 0) {
  const auto* bytes = static_cast<const char*>(data);
  const auto wordAt = [bytes](size_t offset, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes + offset, size);
    return word;
  };
  uint64_t hash = stir(seed, length);
  size_t done = 0;
  if (length >= 64) {
    uint64_t a = 1, b = 2, c = 3, d = 4;  // Four chains keep the multiplier busy.
    for (; done + 32 <= length; done += 32) {
      a = stir(a, wordAt(done, 8));
      b = stir(b, wordAt(done + 8, 8));
      c = stir(c, wordAt(done + 16, 8));
      d = stir(d, wordAt(done + 24, 8));
    }
    hash = stir(stir(stir(stir(hash, a), b), c), d);
  }
  for (; done + 8 <= length; done += 8) hash = stir(hash, wordAt(done, 8));
  if (done < length) hash = stir(hash, wordAt(done, length - done));
  return mixHash(hash >> 32, hash);
}

}  // namespace tidemark::cuda
