// How to get from a frame to its caller's, reduced from the call frame information of one instruction.
#pragma once
#include "core/loader/loaded_file.h"

namespace tidemark {

// The CFA is the caller's stack pointer.
struct UnwindRule {
  enum class Kind : uint8_t {
    Unknown,     // No data, or data that needs a register we do not follow.
    Outermost,   // The thread's first function.
    FromSp,      // CFA = sp + cfaOffset
    FromBp,      // CFA = bp + cfaOffset
    StoredAtBp,  // CFA = *(bp + cfaOffset), in a frame that realigns the stack.
    Signal,
    GoFrame,   // bp points to the caller's bp and pc, and is 0 in a goroutine's first function.
    GoCallsC,  // The goroutine is at sp + bpOffset, and the depth of its stack at sp + cfaOffset.
  };
  enum class SavedBp : uint8_t { Unchanged, AtCfa, AtBp, Lost };

  Kind kind;
  SavedBp savedBp;
  int64_t cfaOffset;
  int64_t bpOffset;
  int64_t pcOffset;  // From the CFA.
};

UnwindRule findUnwindRule(const LoadedFile& file, uintptr_t address);

}  // namespace tidemark
