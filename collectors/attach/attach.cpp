#include "attach/attach.h"

#include "attach/late_hooks.h"
#include "core/attach_request.h"
#include "core/census_request.h"
#include "core/counters/sites.h"
#include "core/loader/bindings.h"
#include "core/process/clock.h"
#include "core/process/restart.h"
#include "core/process/startup.h"
#include "heap/allocator_patches.h"
#include "heap/hooks.h"
#include "heap/lifecycle.h"
#include "heap/python_cells.h"
#include "heap/python_objects.h"
#include "heap/signal_hooks.h"
#include "pools/state.h"

namespace tidemark::attach {
namespace {

constexpr uint64_t kLongestUnleasedNs = 5'000'000'000;
constexpr uint64_t kTicksBetweenLooks = 1 << 20;  // Some 5 ms.

bool isHooked;
uint64_t lastLook;

bool isLoaderBusy(pid_t self = 0) {
  const LoadedFile loader = LoadedFile::containing(_r_debug.r_brk);
  const Elf64_Sym* state = loader.symbol("_rtld_global");
  return state != nullptr && isLoaderLocked(static_cast<char*>(loader.find("_rtld_global")), state->st_size, self);
}

// Runs `work` while no other thread starts or stops a recording, or loads or unloads a file. It does not wait for them.
template <class Work>
const char* exclusively(Work work) {
  const KeepErrno keep;
  const SignalsBlocked blocked;
  if (isInCollector() || isLoaderBusy() || !process.attaching.tryLock()) return kBusy;
  const api::Unrecorded ours;
  struct Call {
    Work& work;
    const char* answer;
  } call{work, kBusy};
  dl_iterate_phdr(
      [](dl_phdr_info* /*file*/, size_t /*size*/, void* opaque) {
        auto& given = *static_cast<Call*>(opaque);
        if (!isLoaderBusy(static_cast<pid_t>(kernel::call(SYS_gettid)))) given.answer = given.work();
        return 1;
      },
      &call);
  process.attaching.unlock();
  return call.answer;
}

bool isAbandoned() {
  if (!isRecording()) return true;
  const WriterRecord& writer = process.capture.writer();
  const uint32_t lease = load(writer.lease);
  return scan::hasAttacher && (lease != 0 ? (lease & kLeaseOver) != 0
                                          : kernel::monotonicNs() - writer.startMonotonicNs > kLongestUnleasedNs);
}

// Python's allocators are wrapped from inside a hook, so they are unwrapped once no thread is in one.
bool release() {
  if (!clearRecording()) return false;
  unwrapPythonObjects();
  unwatchPython();
  pools::clearState();
  return true;
}

const char* end() {
  if (!isHooked) return kDone;
  if (isRecording()) {
    noteLastFacts();
    process.record->ending = Ending::Detached;
  }
  store(process.status, Status::Off);
  uncatchEndingSignals();
  removeHooks();
  isHooked = false;
  release();
  return kDone;
}

// Called from the hooks now and then, and by a forked child's first allocation.
void tend() {
  if (!load(isHooked) || !isOwnProcess()) return;
  exclusively([] { return isAbandoned() ? end() : (hookNewFiles(), kDone); });
}

void tendIfDue(bool isUrgent) {
  if (isAbandoned()) return tend();
  const uint64_t time = now();
  if (!isUrgent && time - load(lastLook) < kTicksBetweenLooks) return;
  store(lastLook, time);
  if (haveFilesChanged()) tend();
}

const char* begin(char* const* variables, Request request) {
  if (isHooked && !isAbandoned()) return "attached";
  end();
  if (!settings.isAttached) {
    if (real.malloc != nullptr || isRecording()) return "preloaded";
    if (real.hasSanitizer) return "sanitizer";
    settings.isAttached = true;
    redirectUndoably = listBindings;
    resolveAllocator();
    watchProcess();
    tendAttachment = tendIfDue;
  }
  store(process.status, Status::Off);
  if (!release()) return kBusy;
  loadSettingsFrom(variables);
  if (!settings.heap) return "no-heap";
  // A block must not be recorded before its free can be seen.
  store(process.pauses, 1);
  scanRequestAddress = 0;
  scan::hasAttacher = request.isLeased;
  if (!restartRecording()) return "unwritable";
  notice("attached", "");
  store(scan::program.hasUnlistedBlocks, true);
  mayCallAllocators = request.mayCallAllocators;
  installHooks();
  mayCallAllocators = true;
  store(isHooked, true);
  store(process.pauses, 0);
  describeHeap();
  scan::prepare();
  catchEndingSignals();
  return kDone;
}

}  // namespace

const char* start(char* const* variables, Request request) {
  return exclusively([&] { return begin(variables, request); });
}

const char* stop(const scan::Caller* caller) {
  if (isInCollector() || process.scans.lock.isHeld()) return kBusy;
  return exclusively([&] {
    caller != nullptr ? void(scan::run(ScanCause::Detach, *caller)) : scan::runHere(ScanCause::Detach);
    return end();
  });
}

}  // namespace tidemark::attach

using namespace tidemark;  // NOLINT: the entry points must be global

TM_HOOK const char* tidemark_v1_start(char* const* variables) {
  const char* answer = attach::start(variables, {false, true});
  // Python's small objects would otherwise go unseen until its first call of malloc.
  if (const RecursionGuard guard(RecursionGuard::kIfRecording);
      guard && findStack(guard.thread(), TM_CALLER).python != 0)
    onPythonRunning();
  return answer;
}

TM_HOOK const char* tidemark_v1_stop() {
  readNewCells();  // No later hook will.
  return attach::stop(nullptr);
}
