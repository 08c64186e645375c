// How `tidemark scan` makes a running program scan itself, although the collector has no thread there. It stops a
// thread with ptrace, notes here where that thread was, and sends it to `entry`. That code saves all registers, scans
// on a stack of its own, and jumps back. The program needs nothing more from outside, so the requester may die at any
// time.
#pragma once
#include "core/base.h"

namespace tidemark {

struct ScanRequest {
  uintptr_t resumeAt;
  long systemCall;      // The one that the stop interrupted, or -1.
  uintptr_t isServing;  // The requester sets it, and the last instructions of `entry` clear it.
  AddressRange entry;
};

}  // namespace tidemark
