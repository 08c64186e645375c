#pragma once
#include <cuda.h>
#include <stdint.h>

namespace tidemark::cuda {

class Card;

// A call that failed for lack of memory. `correlation` is of the outermost call around it.
struct RefusedCall {
  uint32_t name;
  int device;
  uint32_t correlation;
};

// A thread's driver call that may change the memory in use on a card.
struct WatchedCall {
  uint32_t function;  // Its callback's id, or 0 outside one. Calls that it makes are part of it.
  Card* card;
  bool isCurrent;  // The card is that of the thread's context.
  uint32_t correlation;
  uint64_t startNs;
  uint64_t slowNs;  // If it takes this long, the card is sampled when it returns.

  RefusedCall refused;  // The latest inside another call.

  // The thread's latest context.
  CUcontext context;
  uint32_t contextId;
  int contextDevice;
};

}  // namespace tidemark::cuda
