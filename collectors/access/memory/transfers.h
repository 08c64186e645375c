// Copies and memsets, which use memory as kernels do.
#pragma once
#include "access/state.h"

namespace tidemark::access {

void onCopy(const Sanitizer_MemcpyData& copy);
// It may have reached any block.
void onUnknownCopy();
void onMemset(const Sanitizer_MemsetData& memset);
// A stream writes a word of memory, or waits for one.
void onStreamOperation(const Sanitizer_BatchMemopData& operation);

}  // namespace tidemark::access
