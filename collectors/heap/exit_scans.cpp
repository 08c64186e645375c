#include "heap/exit_scans.h"

#include "core/text_buffer.h"
#include "heap/hooks.h"
#include "scan/scan.h"

extern "C" void* __libc_stack_end;                                            // NOLINT: the loader's name
extern "C" int __cxa_thread_atexit_impl(void (*)(void*), void*, void* file);  // NOLINT: libc's name
extern "C" int __cxa_atexit(void (*)(void*), void*, void* file) noexcept;     // NOLINT: libc's name

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

constexpr uint64_t kBytesWorthTwoScans = 1 << 20;

thread_local Registers exitingFrame;
bool hasDestructors;
// When the scan before the destructors was complete. A forked child has a record of its own.
const ProcessRecord* scannedProcess;
uint64_t callsAtScan;

uint64_t allocatorCalls() {
  uint64_t sum = 0;
  for (const Thread* thread = load(threads.first); thread != nullptr; thread = thread->next) {
    for (size_t i = 0; thread->record != nullptr && i < static_cast<size_t>(Call::Mmap); i++)
      sum += thread->record->calls[i];
  }
  return sum;
}

// After a return from main, only libc's start and end are on the stack.
bool isBelowMain(const Registers& caller, size_t framesAfterMain) {
  const RecursionGuard guard(RecursionGuard::kIfRecording);
  return !guard || (walkStack(guard.thread(), caller) && guard.thread().unwinder.depth() > framesAfterMain);
}

bool scanExiting(ScanCause cause, bool isMainLive) {
  const auto arguments = reinterpret_cast<uintptr_t>(__libc_stack_end);
  if (exitingFrame.sp != 0) return scan::run(cause, {exitingFrame, {}, 0});
  if (!isMainLive && kernel::call(SYS_gettid) == process.pid) return scan::run(cause, {{0, arguments, 0}, {}, 0});
  return scan::runHere(cause), false;
}

void scanEarly(bool isMainLive) {
  if (!ownsCapture() || !load(hasDestructors) || scan::liveBytes() < kBytesWorthTwoScans) return;
  if (!scanExiting(ScanCause::BeforeDestructors, isMainLive)) return;
  scannedProcess = process.record;
  callsAtScan = allocatorCalls();
}

}  // namespace

void tidemark::noteExitingFrame(const Registers& frame) { exitingFrame = frame; }

// exit runs the destructors of thread-local variables first, and the one that was registered first comes last.
void tidemark::watchReturnFromMain() {
  if (settings.scan == ScanSetting::Off) return;
  const auto afterMain = [](void* /*argument*/) {
    if (exitingFrame.sp == 0 && ownsCapture()) scanEarly(isBelowMain(TM_CALLER, 6));
  };
  __cxa_thread_atexit_impl(afterMain, nullptr, &hasDestructors);
}

void tidemark::scanBeforeDestructors() { scanEarly(true); }

bool tidemark::scanAtExit(const Registers& caller) {
  const bool isMainLive = isBelowMain(caller, 5);
  if (scannedProcess != process.record || callsAtScan != allocatorCalls()) scanExiting(ScanCause::Exit, isMainLive);
  return isMainLive;
}

// atexit calls it too. Every file that includes <iostream> registers a destructor of libstdc++'s, which frees nothing.
TM_HOOK int __cxa_atexit(void (*destructor)(void*), void* object, void* file) noexcept {  // NOLINT: libc's name
  if (!load(hasDestructors)) {
    const link_map* map = LoadedFile::nearestMap(reinterpret_cast<uintptr_t>(destructor));
    if (map == nullptr || !startsWith(baseName(map->l_name), "libstdc++")) store(hasDestructors, true);
  }
  return TM_NEXT(__cxa_atexit)(destructor, object, file);
}
