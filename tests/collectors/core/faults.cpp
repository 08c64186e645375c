// Faults on purpose, which show that the sanitizers see into the collector's own memory and locks.
#include "unit.h"

UNIT(faultOverrun) { static_cast<volatile char*>(tidemark::allocatePrivate(64))[64] = 1; }

UNIT(faultRace) {
  static tidemark::WordMap map;
  onThreads([](int number) { map.set(number + 1, 1); });
}
