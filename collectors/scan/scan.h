// The scan for pointers: which live heap blocks no pointer reaches, and which root holds each of the others.
//
// It runs in a task of its own that shares the program's memory, so that a crash ends that task alone. The task stops
// the program's other threads with ptrace, while the thread that asked for the scan waits. Only sums, offsets and
// names are written to the capture.
#pragma once
#include "core/loader/loaded_file.h"
#include "core/stacks/registers.h"
#include "records.h"

namespace tidemark {
// Found once, before lookups in libc are redirected to our hook.
inline auto nextSigaction() { return TM_NEXT(sigaction); }
}  // namespace tidemark

namespace tidemark::scan {

// The state of the thread that asks for a scan. Its stack below `at.sp` is dead.
struct Caller {
  Registers at;
  AddressRange registers;  // Where they were saved, unless that is on the stack above `at.sp`.
  uintptr_t redZone;       // So many bytes below `at.sp` are live all the same.
  AddressRange vector{};   // Where the vector registers were saved, if they may hold a pointer.
};

// Of the code that a signal has interrupted.
Caller callerIn(const ucontext_t& context);
bool hasLeftSystemCall(const ucontext_t& context);

// A short scan that only measures what waits for Python's cycle collector. It leaves no Scan record, unless its cause
// is a pool: then it also finds the holders of the pools' blocks.
struct CycleCheck {
  uint64_t allowedNs;
  uint64_t earlierBytes;  // See the CycleCheck record.
  uint64_t garbageBytes;
  ScanOutcome outcome;
};

// Call outside a RecursionGuard. Returns whether a scan was completed.
bool run(ScanCause cause, const Caller& caller, CycleCheck* check = nullptr);
// The same for the calling function, whose frame then holds all its callers' registers.
void runHere(ScanCause cause, CycleCheck* check = nullptr);
// Scans at the first failure, and again when the heap has grown by a quarter.
void runAfterFailure();

// Under `tidemark attach`, the program is at work and nobody has asked for a pause. So unless `--scan` is given, a scan
// that it outlives is brief, and those that can be left out come seldom.
inline bool hasAttacher;
bool mustBeBrief();
bool mayScanNow();

// But for what threads have not yet published.
uint64_t liveBytes(Space space = Space::Heap);

// Call as the recording starts.
void prepare();
// Whether the program's sandbox allows what the asking thread has to do.
bool isAllowed();
// Keeps some address space for a scan at the moment when the program has used it up.
void reserveAddressSpace(uint64_t limit);

// What the hooks have seen of the program. A forked child keeps it.
struct ProgramFacts {
  bool hasUnlistedBlocks;  // Some live blocks are not in the table, so the allocator's memory must count as a root.
  long ptracer;            // Its own PR_SET_PTRACER.
  AddressRange ownBreak;   // What it took with sbrk.
  // It has asked malloc_usable_size, and so may keep pointers past the size that it requested.
  size_t (*usableBytes)(void*) noexcept;
  bool hasUsableBytes;  // That, or it can ask an allocator that is linked in.
};

inline ProgramFacts program;

// The kernel may have the only pointer to it.
inline thread_local void* signalStack;

// Has a forked child note how far the allocator's memory reached, since it has no list of the blocks there.
void watchInheritedMemory();
// A stack that libc has made for a thread, and keeps for another when that one has ended.
void noteThreadStack(uintptr_t handle, size_t bytes);

}  // namespace tidemark::scan
