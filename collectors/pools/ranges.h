// Splits the sites of pools' blocks by NVTX range. A range is a CudaRangePath record, or 0.
#pragma once
#include "core/api.h"

namespace tidemark::pools {

inline thread_local const Ref* followedRange;

TM_INLINE Ref ownRange() { return followedRange != nullptr ? load(*followedRange) : 0; }

// The text that a site of `stack` in `range` has for its phase. It needs the state's lock.
Ref nameOfRange(Ref range, api::Stack stack);

}  // namespace tidemark::pools
