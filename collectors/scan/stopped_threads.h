// Stops the program's threads with ptrace. The kernel lets them go on when the scanning task ends, however it ends.
#pragma once
#include <sys/user.h>

#include "scan/scan.h"
#include "scan/scratch.h"

namespace tidemark::scan {

struct StoppedThread {
  enum class State : uint8_t { Running, Stopped, Gone };

  pid_t tid;
  State state;
  uintptr_t threadPointer;
  Registers at;
  uintptr_t redZone;
  user_regs_struct general;
  uintptr_t vector[68];  // Left zero in a system call, across which they hold nothing.
};

// All but `caller` stop outside the collector, so that its tables are whole. Gives up if they cannot be stopped.
void stopThreads(pid_t caller, Array<StoppedThread>& stopped);

}  // namespace tidemark::scan
