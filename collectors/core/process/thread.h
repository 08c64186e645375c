// The collector's state for one thread. A new thread reuses the state of a dead one, so the memory for it grows only
// with the number of threads that run at once.
#pragma once
#include <pthread.h>

#include "core/counters/block_table.h"
#include "core/counters/history.h"
#include "core/counters/thread_gauge.h"
#include "core/stacks/python_stack.h"
#include "core/stacks/stack_cache.h"
#include "core/stacks/stack_predictor.h"
#include "core/stacks/unwinder.h"

namespace tidemark {

// An allocation or a free by a signal handler that interrupted the collector.
struct DeferredEvent {
  uint64_t address;
  uint64_t bytes;
  uintptr_t pc;
  uint32_t weight;  // 0 for a free.
  Space space;
  Call call;
};

// The last block that a site gave this thread, kept until the site frees a block.
struct RecentBlock {
  Ref tally;
  uint64_t address;
  uint64_t bytes;
};

// An entry of ShortStacks::tallies that this thread has used lately. Its place is found without probing.
struct RecentSite {
  uint64_t key;
  Ref tally;
};

// In the history of a Thread record, its deepest stack comes before its other counters.
inline constexpr Ref kStackCounters = 2;

struct Thread {
  static constexpr size_t kMaxDeferred = 128;
  static constexpr size_t kRecentBlocks = 64;

  bool attached;  // False in a forked child.
  bool ended;
  bool isResizing;  // It has taken a block out of the table for a realloc.
  uint16_t index;
  pid_t tid;
  uintptr_t busyAt;  // Where on the stack the collector is at work, or 0.
  ThreadRecord* record;
  Ref recordRef;
  pthread_t handle;
  Thread* next;
  uint64_t recordedStackBytes;
  uintptr_t lowestSp;
  uintptr_t lowestBlockSp;  // Of the small blocks whose stacks were walked.
  uintptr_t callerBp;       // In memory, so that the stack cache can check it.
  uint32_t contendedWrites;
  BlockClock clock;
  StackPredictor predictor;
  WordMap privateTallies;
  WordMap loggedCounts;
  RecentSite* recentSites;
  uintptr_t newPc;  // Where `operator new` last called malloc.
  CodePlace newPlace;
  PythonStack python;
  Unwinder unwinder;
  BucketPool buckets;
  HistoryWriter history;
  RecentBlock recent[kRecentBlocks];
  StackCache stackCache;
  ThreadGauge* threadGauges[kMaxGauges];
  DeferredEvent deferred[kMaxDeferred];
  unsigned char pageStates[2048];  // For mincore, since a hook has little stack.
};

struct Threads {
  SpinLock lock;
  Thread* first;
  Thread* nextToCheck;
  uint32_t started;
};

inline PerProcess<Threads> threads;

struct ThreadLocal {
  Thread* thread;
  uint32_t deferredCount;
  uint32_t unrecorded;  // While not 0, this thread's allocations are the collector's.
  bool attaching;
  bool isScanning;  // A scan's task has these variables. What an extension's tp_traverse allocates there is no loss.
  bool seenRelease;
};

inline thread_local ThreadLocal local;

inline bool isBusy() { return local.thread != nullptr && local.thread->busyAt != 0; }
inline bool isInCollector() { return isBusy() || (local.thread != nullptr && local.thread->isResizing); }

// Starts the process's recording too. Returns null if nothing is recorded.
TM_COLD Thread* attachThread();
// The same, for a caller that needs no Thread. Returns whether the process is recorded.
bool ensureRecording();
// Has threads note their end. Not to be called inside malloc.
void watchThreadEnds();

void readThreadName(Thread& thread);
// For the other threads that still run at the exit, which may have been named by prctl.
void readAllThreadNames();
void renameThread(pthread_t handle, const char* name);

}  // namespace tidemark
