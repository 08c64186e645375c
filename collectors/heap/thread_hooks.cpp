// Threads' names, their number, and their stack use under `--trace stack`.
#include <sys/stat.h>
#include <threads.h>

#include "core/counters/stack_use.h"
#include "heap/hooks.h"
#include "scan/scan.h"

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

// Every thread has thread-local variables, even one that never allocates. The folder has a link for each.
void countThreads() {
  struct stat tasks {};
  if (isRecording() && kernel::call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0) {
    atomicRaise<uint32_t>(process.record->peakThreads, greater<nlink_t>(tasks.st_nlink, 4) - 2);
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

}  // namespace

TM_HOOK int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                           void* argument) noexcept {
  int error = TM_NEXT(pthread_create)(thread, attributes, start, argument);
  if (error == EAGAIN && makeRoom(stackBytes(attributes), TM_CALLER)) {
    error = TM_NEXT(pthread_create)(thread, attributes, start, argument);
  }
  if (error != 0) return error;
  countThreads();
  if (!hasOwnStack(attributes)) scan::noteThreadStack(*thread, stackBytes(attributes));
  return error;
}

// libc builds it on an inner call.
TM_HOOK int thrd_create(thrd_t* thread, thrd_start_t start, void* argument) {
  const int result = TM_NEXT(thrd_create)(thread, start, argument);
  if (result == thrd_success) countThreads();
  return result;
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
