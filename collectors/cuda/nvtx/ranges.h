// NVTX ranges and marks. A null domain is the default one.
#pragma once
#include <stdint.h>

namespace tidemark::cuda {

struct Thread;

// Both return the range's depth in its domain, from 0, as NVTX promises. A pop without a push gives -1.
int pushRange(const char* domain, const char* name);
int popRange(const char* domain);

uint64_t startRange(const char* domain, const char* name);
void endRange(uint64_t id);
// For a thread that ends. Returns false if its ranges may still refer to it.
bool leaveStartedRanges(const Thread& thread);

void mark(const char* domain, const char* name);

void forgetRangesAfterFork();

}  // namespace tidemark::cuda
