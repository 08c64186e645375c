#include "cuda/activity/flusher.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>

#include "core/api.h"
#include "cuda/activity/buffers.h"
#include "cuda/support/cupti.h"
#include "cuda/support/settings.h"
#include "cuda/usage/watch.h"

namespace tidemark::cuda {
namespace {

constexpr uint64_t kPatienceNs = 10'000'000'000;

enum : uint32_t { kAbsent, kRunning, kFinishing };
uint32_t state;

void waitWhile(uint32_t value, uint64_t ns) {
  const timespec time{static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
  kernel::call(SYS_futex, &state, FUTEX_WAIT_PRIVATE, value, &time);
}

void wakeAll() { kernel::call(SYS_futex, &state, FUTEX_WAKE_PRIVATE, INT32_MAX); }

// A flush closes the buffers in use, and the next one delivers them if their work was still running. So work is in
// the capture two periods after it ends.
void* flushAtIntervals(void*) {
  const api::Unrecorded unrecorded;
  for (;;) {
    waitWhile(kRunning, settings.flushNs / 2);
    api::now();  // Tells how long the process lived, should it be killed.
    sampleIdleCards();
    if (load(state) != kRunning) break;
    cupti.ActivityFlushAll(0);
    bufferSizes.startPeriod();
    if (Capture* capture = api::capture()) capture->prepareAhead();
  }
  cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  store(state, kAbsent);
  wakeAll();
  return nullptr;
}

}  // namespace

// The program's signals must not land on this thread.
void startFlusher() {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  store(state, kRunning);
  if (pthread_create(&thread, nullptr, flushAtIntervals, nullptr) == 0) {
    pthread_setname_np(thread, "tidemark-flush");
    pthread_detach(thread);
  } else {
    store(state, kAbsent);
    api::notice("cuda-no-activity", "GPU activity is missing: no thread could be started to fetch it; see ulimit -u");
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void finishFlusher() {
  if (compareAndSwap(state, uint32_t{kRunning}, kFinishing)) wakeAll();
  const uint64_t deadline = kernel::monotonicNs() + kPatienceNs;
  for (uint64_t now = 0; load(state) == kFinishing && (now = kernel::monotonicNs()) < deadline;) {
    waitWhile(kFinishing, deadline - now);
  }
}

}  // namespace tidemark::cuda
