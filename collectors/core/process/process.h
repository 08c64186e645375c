// The recording of this process: its capture, its clock, and whether it still goes on.
#pragma once
#include "core/capture.h"
#include "core/process/settings.h"

extern "C" char __libc_single_threaded __attribute__((weak));  // NOLINT: glibc 2.32 and later

namespace tidemark {

#ifdef __x86_64__
inline constexpr size_t kLargestPage = 4096;
#else
inline constexpr size_t kLargestPage = 65536;
#endif

// State that a forked child finds zeroed, so it inherits no lock and no block. fork.cpp lists each of them.
template <class State>
struct alignas(kLargestPage) PerProcess : State {};

enum class Status : uint8_t { Unstarted, Starting, Recording, Off };

// See scan/python/cycle_checks.h.
struct CycleChecks {
  uint64_t dueBytes;
  uint64_t lastBytes;   // The heap when a check was last due, whether or not there was time for it.
  uint64_t lastRiseNs;  // The run's length when one was last due outside an import.
  uint64_t bytesBeforeCollection;
  uint64_t spentNs;
  uint64_t neededNs;
  bool isSuspected;
  bool areOver;
};

struct Scans {
  SpinLock lock;
  bool hasAtexitBegun;  // Python's.
  bool areOver;
  bool leftPidNamespace;  // A new task would be the first process of another namespace.
  int endingSignal;
  int postponingTimer;  // One more than its id.
  uint64_t nextFailureBytes;
  void* reserved;
  CycleChecks cycles;
};

// See counters/resident_peak.h.
struct ResidentPeaks {
  uint64_t askedBytes;
  uint64_t returnedBytes;
  int64_t heapBytes;  // The highest since the last check.
};

// See heap/library_heaps.h.
struct LibraryHeaps {
  static constexpr uint32_t kCapacity = 8;
  uint32_t count;
  uint32_t* rises;  // Writer.residentRises
  Ref modules[kCapacity];
  alignas(kCacheLine) uint16_t callingThread;  // The latest that was seen inside such a library.
  uint64_t faultedBytes;                       // These two at the latest request.
  uint64_t highBytes;
  uint64_t waitedTicks;
};

struct Process {
  Status status;
  bool isInSpan;  // See counters/span.h.
  uint32_t pauses;
  Ref phase;
  pid_t pid;
  uint64_t startCounter;
  uint64_t timerCost;  // What reading the counter adds to an interval.
  ProcessRecord* record;
  void (*atQuickExit)();
  bool hasReleased;
  SpinLock releasing;
  SpinLock attaching;
  FailureRecord* lateFailure;
  bool hasForked;
  uint32_t faultedSamples[2];  // All of them, and those with huge pages.
  Scans scans;
  alignas(kCacheLine) ResidentPeaks peaks;
  LibraryHeaps libraryHeaps;
  // Guards every table that changes only when something is seen for the first time.
  alignas(kCacheLine) SpinLock tables;
  uint64_t notices[256];
  Capture capture;
};

inline PerProcess<Process> process;

// The CUDA and NUMA collectors use our memory outside any RecursionGuard, so with them it can never be unmapped.
inline bool hasOtherCollector;
// Set by a collector that takes signals, and called before a sandbox forbids the return from a handler.
inline void (*signalStopper)();

// Set after an attach, for the hooks to call now and then outside a RecursionGuard. It hooks new files, and detaches
// once the attacher is gone.
inline void (*tendAttachment)(bool isUrgent);

// See core/scan_request.h.
inline uintptr_t scanRequestAddress;

TM_INLINE bool isRecording() { return load(process.status) == Status::Recording; }

// A forked child starts at its first allocation, so one that only calls exec leaves no capture.
bool startRecording();
bool openCapture();
// `error` is the errno that the warning names.
TM_COLD void stopRecording(int error);
// Call when a record could not be made.
TM_COLD void noteLoss();
void notice(const char* code, const char* detail);
// False in a vfork child, which shares this memory.
bool isOwnProcess();
inline bool ownsCapture() { return isRecording() && isOwnProcess(); }

// While this holds, no lock is needed.
TM_INLINE bool isSingleThreaded() { return &__libc_single_threaded != nullptr && __libc_single_threaded != 0; }

// The hot path is compiled once for each of these. OneThread needs no atomic operation. It and Threads take only plain
// blocks, which are small, have no Block record and are not sampled. General takes any block.
enum class CodePath : uint8_t { OneThread, Threads, General };

// Pauses between attempts to take a lock. It returns false once the holder seems gone for good, as when a signal
// handler has parked it or jumped away. Recording then stops, and the program goes on.
TM_COLD bool keepWaiting(unsigned attempt);

class Held : Scoped {
 public:
  explicit Held(SpinLock& lock) {
    for (unsigned attempt = 0; !isSingleThreaded(); attempt++) {
      if (lock.tryLock()) {
        lock_ = &lock;
        return;
      }
      if (!keepWaiting(attempt)) {
        failed_ = true;
        return;
      }
    }
  }
  ~Held() {
    if (lock_ != nullptr) lock_->unlock();
  }
  explicit operator bool() const { return !failed_; }

 private:
  SpinLock* lock_ = nullptr;
  bool failed_ = false;
};

}  // namespace tidemark
