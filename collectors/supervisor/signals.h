// The supervisor stands where the program would, so it takes signals, stops and ends on the program's behalf.
#pragma once
#include <stdint.h>

#include "supervisor/witness.h"

namespace tidemark {

// What we were started with, and the program must be too.
struct InheritedSignals {
  sigset_t mask;
  struct sigaction childAction;

  void restore() const;
};

// From here on signals arrive only through awaitSignal.
InheritedSignals blockSignals();
// Returns false if none came in time.
bool awaitSignal(uint64_t timeoutNs, siginfo_t& signal);
// Sends the program a signal that we got, unless it got it too.
void passOn(const siginfo_t& signal, pid_t program, Witness& witness);
// Stops as the program did, so that the shell sees a stopped job. Returns when either is continued.
void stopLike(int signal, const Witness& witness);
// Exits with the same code, or dies of the same signal. `status` is wait()'s.
[[noreturn]] void endLike(int status);

}  // namespace tidemark
