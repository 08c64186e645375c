// Stops the program's threads where ptrace is denied, as it is after a change of user. Each thread gets the signal that
// glibc keeps for setuid, which no program can block, and waits in our handler. A signal cuts a system call short, so
// this is only for a process that is about to end.
#pragma once
#include "scan/stopped_threads.h"

namespace tidemark::scan {

// These two are for the thread that asks for the scan. The first returns false if threads cannot be parked.
bool allowParking();
// Threads whose system call was cut short go on waiting, for the end of the process.
void endParking();

void parkThreads(pid_t caller, Array<StoppedThread>& stopped);

}  // namespace tidemark::scan
