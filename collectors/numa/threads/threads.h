// Starts and stops the sampling of each thread.
#pragma once
#include "numa/state.h"

namespace tidemark::numa {

void startImage();
// Room for a thread's signal stack and its cache of accesses, or null.
char* mapThreadMemory();
// `memory` is from mapThreadMemory. With none, the thread is not sampled.
void startThread(AddressRange stack, char* memory);
// Records what the calling thread has left open.
void settleThread();
void watchThreadEnds();

}  // namespace tidemark::numa
