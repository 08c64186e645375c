// One allocation, and the sectors of it that were touched. All of this needs the state's lock.
#pragma once
#include "access/device/layout.h"
#include "access/state.h"

namespace tidemark::access {

struct Block {
  Placed<AccessBlockRecord> placed;
  uint64_t start;
  uint64_t end;
  CUcontext owner;  // The context that takes it along when it is destroyed, if any.
  bool isVirtual;
  uint32_t references;
  uint32_t* touched;  // A bit for each sector. Null before the first is touched, and after the last.
  uint64_t touchedSectors;

  // Only the thread that has locked `gpu` changes these.
  Gpu* gpu;
  uint64_t shadow;
  uint32_t shadowUsers;
  bool wasRefused;  // The GPU had no room for a shadow.
  uint64_t nextReadNs;

  AccessBlockRecord& record() const { return *placed.record; }
  uint64_t words() const { return (end - 1) / kWordBytes - start / kWordBytes + 1; }
  uint64_t sectors() const { return (end - 1) / kSectorBytes - start / kSectorBytes + 1; }
  bool isAllTouched() const { return touchedSectors == sectors(); }

  void touchWord(uint64_t word, uint32_t marks);
  // What lies outside the block is left out.
  void touch(uint64_t from, uint64_t until);
  void touchAll();
  void release();
};

}  // namespace tidemark::access
