#include "numa/sampling/signal_mask.h"

#include <pthread.h>
#include <spawn.h>

#include "core/loader/loaded_file.h"
#include "numa/sampling/sampler.h"

namespace tidemark::numa {
namespace {

bool isReallyBlocked() { return (changeRealMask(SIG_BLOCK, 0) & kSignalBit) != 0; }

// `change` is libc's function, and returns 0 if it succeeds.
template <class Change>
int changeMask(int how, const sigset_t* set, sigset_t* old, Change change) {
  const bool blocked = self.blocksSignal;
  if (image.pid == 0 || (self.signalStack.bytes == 0 && !blocked)) return change(how, set, old);
  const bool names = set != nullptr && (bitsOf(*set) & kSignalBit) != 0;
  const bool blocks = names && (how == SIG_BLOCK || how == SIG_SETMASK);
  const bool unblocks = names ? how == SIG_UNBLOCK : set != nullptr && how == SIG_SETMASK;
  sigset_t without;
  // Within a handler that blocks it, the kernel restores the mask, unknown to us.
  if (blocks && !isReallyBlocked() && isWatched()) {
    without = *set;
    sigdelset(&without, kSignal);
    set = &without;
    self.blocksSignal = true;
  }
  if (unblocks && blocked && isWatched()) self.blocksSignal = false;
  const bool resumes = !self.blocksSignal && exchange(self.holdsSignal, false);
  const int result = change(how, set, old);
  if (result == 0 && old != nullptr && blocked) sigaddset(old, kSignal);
  if (resumes && self.signalStack.bytes != 0) startSampling();
  return result;
}

// Another image inherits the real mask.
class ProgramsMask : Scoped {
 public:
  ProgramsMask() : changed_(self.blocksSignal && (changeRealMask(SIG_BLOCK, kSignalBit) & kSignalBit) == 0) {}
  ~ProgramsMask() {
    if (changed_) changeRealMask(SIG_UNBLOCK, kSignalBit);
  }

 private:
  bool changed_;
};

}  // namespace

void unblockInSecret() {
  if (!isReallyBlocked()) return;
  self.blocksSignal = true;
  changeRealMask(SIG_UNBLOCK, kSignalBit);
}

void holdPending(const siginfo_t& info, ucontext_t& context) {
  const KeepErrno keep;
  if (isWatched()) {
    stopSampling();
    self.holdsSignal = true;
    api::notice("numa-signal-held", "");
  }
  // One of ours may have come meanwhile.
  const timespec noTime{};
  kernel::call(SYS_rt_sigtimedwait, &kSignalBit, nullptr, &noTime, sizeof kSignalBit);
  sigaddset(&context.uc_sigmask, kSignal);
  if (info.si_code == SI_TKILL) {
    kernel::call(SYS_rt_tgsigqueueinfo, kernel::pid(), kernel::call(SYS_gettid), kSignal, &info);
  } else if (kernel::call(SYS_rt_sigqueueinfo, kernel::pid(), kSignal, &info) != 0) {
    kernel::call(SYS_kill, kernel::pid(), kSignal);  // Only the first thread may pass on the sender's name.
  }
}

}  // namespace tidemark::numa

using namespace tidemark;        // NOLINT: the hooks must be global
using namespace tidemark::numa;  // NOLINT

TM_HOOK int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return changeMask(how, set, old, TM_NEXT(sigprocmask));
}

TM_HOOK int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return changeMask(how, set, old, TM_NEXT(pthread_sigmask));
}

// libtidemark.so comes first, and turns the other forms of exec into these.
TM_HOOK int execve(const char* path, char* const* arguments, char* const* environment) noexcept {
  return ProgramsMask(), TM_NEXT(execve)(path, arguments, environment);
}

TM_HOOK int execvpe(const char* file, char* const* arguments, char* const* environment) noexcept {
  return ProgramsMask(), TM_NEXT(execvpe)(file, arguments, environment);
}

#define TM_DEFINE_SPAWN(name)                                                                               \
  TM_HOOK int name(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,                 \
                   const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) { \
    return ProgramsMask(), TM_NEXT(name)(pid, file, actions, attributes, arguments, environment);           \
  }

TM_DEFINE_SPAWN(posix_spawn)
TM_DEFINE_SPAWN(posix_spawnp)
