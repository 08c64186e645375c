// A child that is killed cannot say so. Its parent's wait can.
#include <sys/resource.h>
#include <sys/wait.h>

#include "heap/hooks.h"

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

void noteChildEnd(pid_t pid, int status) {
  if (pid <= 0 || !(WIFEXITED(status) || WIFSIGNALED(status))) return;
  const KeepErrno keep;
  // An ordinary exit is in the child's own capture, and is not worth starting ours for.
  if (!(isRecording() || WIFSIGNALED(status)) || !ensureRecording()) return;
  process.capture.append(ChildEndRecord{{}, static_cast<uint32_t>(pid), status, kernel::monotonicNs()});
}

template <class Wait>
pid_t waitAndNote(int* status, Wait wait) {
  int ownStatus = 0;
  if (status == nullptr) status = &ownStatus;
  const pid_t ended = wait(status);
  if (ended > 0) noteChildEnd(ended, *status);
  return ended;
}

}  // namespace

TM_HOOK pid_t wait(int* status) { return waitAndNote(status, TM_NEXT(wait)); }

TM_HOOK pid_t waitpid(pid_t pid, int* status, int options) {
  return waitAndNote(status, [&](int* result) { return TM_NEXT(waitpid)(pid, result, options); });
}

TM_HOOK pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return waitAndNote(status, [&](int* result) { return TM_NEXT(wait3)(result, options, usage); });
}

TM_HOOK pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  return waitAndNote(status, [&](int* result) { return TM_NEXT(wait4)(pid, result, options, usage); });
}

TM_HOOK int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  const int result = TM_NEXT(waitid)(type, id, info, options);
  if (result != 0 || info == nullptr) return result;
  if (info->si_code == CLD_EXITED) noteChildEnd(info->si_pid, W_EXITCODE(info->si_status, 0));
  if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
    noteChildEnd(info->si_pid, W_EXITCODE(0, info->si_status));
  return result;
}
