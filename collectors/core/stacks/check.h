#pragma once
#include "core/base.h"

namespace tidemark {

// A word that a walk read. A stack is the same while all of its words are. They must be compared in the order in which
// they were read, up to the first that differs: then none is touched that a new walk would not touch.
struct Check {
  const uintptr_t* slot;
  uintptr_t value;

  static TM_INLINE Check of(uintptr_t address) {
    const auto* slot = reinterpret_cast<const uintptr_t*>(address);
    return {slot, *slot};
  }
  static Check failing() {
    static const uintptr_t zero = 0;
    return {&zero, 1};
  }
  TM_INLINE bool holds() const { return *slot == value; }
  bool operator==(const Check& other) const { return slot == other.slot && value == other.value; }
};

// The list must end in a check that never holds.
TM_INLINE const Check* firstFailing(const Check* check) {
  while (check->holds() && (++check)->holds() && (++check)->holds() && (++check)->holds()) check++;
  return check;
}

}  // namespace tidemark
