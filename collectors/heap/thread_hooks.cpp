// Threads' names, their number, their stacks, whether they are joined, and their stack use under `--trace stack`.
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <threads.h>

#include "core/counters/stack_use.h"
#include "core/counters/unjoined_threads.h"
#include "heap/hooks.h"
#include "heap/mmap_hooks.h"
#include "scan/scan.h"

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

// Every thread has thread-local variables, even one that never allocates. The folder has a link for each.
void countThreads() {
  struct stat tasks {};
  if (isRecording() && kernel::call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0) {
    const nlink_t others = settings.isEmulated ? 3 : 2;  // ".", ".." and QEMU's own thread.
    atomicRaise<uint32_t>(process.record->peakThreads, greater<nlink_t>(tasks.st_nlink, others + 2) - others);
  }
}

size_t stackBytes(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  size_t bytes = 0;
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &bytes);
  return bytes;
}

// glibc gives an unset address as the negative of the size.
bool hasOwnStack(const pthread_attr_t* attributes) {
  void* lowest = nullptr;
  size_t bytes = 0;
  if (attributes != nullptr) pthread_attr_getstack(attributes, &lowest, &bytes);
  return lowest != nullptr && reinterpret_cast<uintptr_t>(lowest) + bytes != 0;
}

// The new thread may already have freed the block in which its handle was stored. The result is then 0.
pthread_t handleAt(const pthread_t* place) {
  pthread_t handle = 0;
  const iovec ours{&handle, sizeof handle};
  const iovec theirs{const_cast<pthread_t*>(place), sizeof handle};
  // That block may go between a test and a read, so the kernel does both.
  const long read = kernel::call(SYS_process_vm_readv, kernel::call(SYS_gettid), &ours, 1, &theirs, 1, 0);
  if (read != sizeof handle) return 0;
#ifdef __x86_64__
  // A descriptor starts with its own address. The kernel compares them, since the stack may go at any moment.
  const long result = kernel::call(SYS_futex, handle, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, handle, handle);
  if (result == -EAGAIN || result == -EFAULT || result == -EINVAL) return 0;
#endif
  return handle;
}

// A handle points to the thread's descriptor, at the top of its stack.
void noteStarted(const pthread_t* place, const pthread_attr_t* attributes, uint64_t releasesBefore,
                 const Registers& caller) {
  const pthread_t handle = handleAt(place);
  countThreads();
  if (handle == 0 || hasOwnStack(attributes)) return;
  const size_t bytes = stackBytes(attributes);
  scan::noteThreadStack(handle, bytes);
  if (!isPrograms(caller.pc)) return;
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes != nullptr) pthread_attr_getdetachstate(attributes, &state);
  const RecursionGuard guard;
  const Ref tally = guard ? findTally(guard.thread(), Space::Resident, caller) : 0;
  if (tally == 0) return;
  const uintptr_t top = roundUp(handle + 1, getpagesize());
  const uintptr_t bottom = roundUp(top - bytes, getpagesize());
  addStack(guard.thread(), {bottom, top - bottom}, tally);
  noteThreadStart(guard.thread(), handle, {bottom, top - bottom}, tally, state == PTHREAD_CREATE_DETACHED,
                  releasesBefore);
}

// A join that times out counts too: the program has not forgotten that thread.
TM_NOINLINE pthread_t released(pthread_t handle) {
  if (const RecursionGuard guard(RecursionGuard::kIfRecording); guard) noteThreadRelease(handle);
  return handle;
}

}  // namespace

// glibc has it since 2.31.
extern "C" int pthread_clockjoin_np(pthread_t, void**, clockid_t, const timespec*);  // NOLINT: may be declared twice

TM_HOOK int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                           void* argument) noexcept {
  const uint64_t releases = load(unjoinedThreads.releases);
  int error = TM_NEXT(pthread_create)(thread, attributes, start, argument);
  if (error == EAGAIN && makeRoom(stackBytes(attributes), TM_CALLER)) {
    error = TM_NEXT(pthread_create)(thread, attributes, start, argument);
  }
  if (error == 0) noteStarted(thread, attributes, releases, TM_CALLER);
  return error;
}

// libc builds the C11 functions on inner calls.
TM_HOOK int thrd_create(thrd_t* thread, thrd_start_t start, void* argument) {
  const uint64_t releases = load(unjoinedThreads.releases);
  const int result = TM_NEXT(thrd_create)(thread, start, argument);
  if (result == thrd_success) noteStarted(thread, nullptr, releases, TM_CALLER);
  return result;
}

TM_HOOK int thrd_join(thrd_t thread, int* result) { return TM_NEXT(thrd_join)(released(thread), result); }
TM_HOOK int thrd_detach(thrd_t thread) { return TM_NEXT(thrd_detach)(released(thread)); }
TM_HOOK int pthread_detach(pthread_t thread) noexcept { return TM_NEXT(pthread_detach)(released(thread)); }
TM_HOOK int pthread_join(pthread_t thread, void** result) { return TM_NEXT(pthread_join)(released(thread), result); }

TM_HOOK int pthread_tryjoin_np(pthread_t thread, void** result) noexcept {
  return TM_NEXT(pthread_tryjoin_np)(released(thread), result);
}

TM_HOOK int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* deadline) {
  return TM_NEXT(pthread_timedjoin_np)(released(thread), result, deadline);
}

TM_HOOK int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock, const timespec* deadline) {
  return TM_NEXT(pthread_clockjoin_np)(released(thread), result, clock, deadline);
}

TM_HOOK int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  const int error = TM_NEXT(pthread_setname_np)(thread, name);
  if (error == 0 && isRecording()) renameThread(thread, name);
  return error;
}

// Code that is built with -finstrument-functions calls this at the start of every function.
TM_HOOK void __cyg_profile_func_enter(void* function, void* callSite) {  // NOLINT: the compiler's name
  if (settings.stack) {
    const Registers caller = TM_CALLER;
    const Thread* thread = local.thread;
    // Within the extent of the deepest stack so far, there is nothing new.
    const bool within =
        thread != nullptr && thread->attached && caller.sp - thread->lowestSp <= thread->recordedStackBytes;
    if (!within) noteDescent(caller);
  }
  TM_NEXT(__cyg_profile_func_enter)(function, callSite);
}
