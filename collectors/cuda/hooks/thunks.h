// Code that stands in for a function of any signature, and tells the collector when it is entered and left.
#pragma once
#include <stdint.h>

#define TM_THUNKS 4096
#define TM_THUNK_BYTES 16

namespace tidemark::cuda {

struct ThunkTarget {
  void* function;
  uint64_t outermost;
};

extern "C" {
__attribute__((visibility("hidden"))) extern char tidemarkThunks[];
ThunkTarget tidemarkEnterLibrary(unsigned index);
void tidemarkLeaveLibrary(unsigned index, bool outermost);
}

}  // namespace tidemark::cuda
