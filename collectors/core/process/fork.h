// A forked child starts afresh, with a capture of its own.
#pragma once
#include <stddef.h>

namespace tidemark {

// Has the kernel zero these private pages in a child, however it was forked.
void wipeOnFork(void* pages, size_t bytes);
// Does so for all PerProcess state.
void prepareForFork();
// Kernels before 4.14 cannot, so a handler does it too. Not to be called inside malloc.
void watchForks();
bool isForked();

}  // namespace tidemark
