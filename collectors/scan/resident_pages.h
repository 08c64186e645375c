// Tells which pages can hold a pointer. Reading the others would make the kernel supply them.
#pragma once
#include "scan/scratch.h"

namespace tidemark::scan {

class ResidentPages {
 public:
  // `onlyOwn`: the process was forked and has not forked since, so a page that it still shares is as its parent left
  // it.
  void open(bool onlyOwn);
  // The first address in [start, end) whose page is in memory or in swap, or else `end`.
  uintptr_t firstIn(uintptr_t start, uintptr_t end);

 private:
  static constexpr size_t kWindowPages = 8192;

  int file_ = -1;
  bool onlyOwn_ = false;
  unsigned pageBits_ = 0;
  uintptr_t firstPage_ = 0;
  uintptr_t pageCount_ = 0;
  Array<uint64_t> window_;
  uint64_t blindPages_ = 0;  // Without the kernel's page map: how many more pages may be read.
};

}  // namespace tidemark::scan
