// The calls by which a program gives up rights: another user, root folder or namespace, a limit on files, or a sandbox.
// Just before each, the capture is made ready to grow without them.
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/loader/redirect.h"
#include "core/process/sandbox.h"
#include "heap/hooks.h"
#include "heap/signal_hooks.h"
#include "scan/scan.h"

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

constexpr long kLandlockRestrictSelf = 446;

// A forked child has no capture until it allocates, and could not make one later.
void openCaptureNow() {
  if (!isTooEarly() && load(process.status) == Status::Unstarted && isOwnProcess()) attachThread();
}

void prepareForConfinement() {
  openCaptureNow();
  if (ownsCapture()) process.capture.prepareForConfinement();
}

void beforeLimit(long resource, long address) {
  if (static_cast<int>(resource) == RLIMIT_NOFILE && address != 0) openCaptureNow();
  const bool limitsMemory = static_cast<int>(resource) == RLIMIT_AS || static_cast<int>(resource) == RLIMIT_DATA;
  if (limitsMemory && kernel::isReadable(address))
    scan::reserveAddressSpace(reinterpret_cast<const rlimit*>(address)->rlim_cur);
  if (static_cast<int>(resource) != RLIMIT_FSIZE || !kernel::isReadable(address)) return;
  if (reinterpret_cast<const rlimit*>(address)->rlim_cur < Capture::kConfinedBytes) prepareForConfinement();
}

// Shells and build tools often set the user that they already are.
bool isAnotherUser(long user) {
  return static_cast<uid_t>(user) != static_cast<uid_t>(-1) && static_cast<uid_t>(user) != kernel::call(SYS_geteuid);
}

bool confines(long number, const long* arguments) {
  switch (number) {
    case SYS_setuid:
    case SYS_setfsuid:
      return isAnotherUser(arguments[0]);
    case SYS_setreuid:
    case SYS_setresuid:
      return isAnotherUser(arguments[1]);
    case SYS_unshare:
      return (arguments[0] & (CLONE_NEWNS | CLONE_NEWUSER)) != 0;
    case SYS_capset:
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_setns:
    case kLandlockRestrictSelf:
      return true;
    default:
      return false;
  }
}

// setns may leave the kind of the namespace open.
void noteNamespaces(long kinds, bool isJoining) {
  if ((kinds & CLONE_NEWPID) != 0 || (isJoining && static_cast<int>(kinds) == 0)) process.scans.leftPidNamespace = true;
}

// `install` makes the system call. Without a `filter`, it takes the clock away.
template <class Install>
long enterSandbox(const sock_fprog* filter, bool isStrict, Install install) {
  prepareForConfinement();
  const bool isOurs = isOwnProcess();
  if (!isOurs) noteFilterOfVforkChild();
  if (ownsCapture()) calibrateClock();
  const int handle = isStrict || !isOurs ? -1 : expectFilter(filter);
  const auto stopSignals = load(signalStopper);
  if (stopSignals != nullptr && kernel::isForbidden(SYS_rt_sigreturn, {})) stopSignals();
  if (isOurs && (isStrict || !scan::isAllowed())) uncatchEndingSignals();
  const long result = install();
  if (result < 0) {
    withdrawFilter(handle);
  } else if (isOurs) {
    if (isStrict) forbidEverything();
    if (!sandboxAllowsRecording()) stopRecording(EPERM);
  }
  return result;
}

template <class Next>
long aroundCall(long number, const long* arguments, Next next) {
  const auto* filter = reinterpret_cast<const sock_fprog*>(arguments[2]);
  const auto first = static_cast<int>(arguments[0]);
  // libseccomp finds out what the kernel has by calls that must fail.
  if (number == SYS_seccomp && first == SECCOMP_SET_MODE_FILTER && filter != nullptr) {
    return enterSandbox(filter, false, next);
  }
  if (number == SYS_seccomp && first == SECCOMP_SET_MODE_STRICT && static_cast<int>(arguments[1]) == 0) {
    return enterSandbox(nullptr, true, next);
  }
  if (number == SYS_prctl && first == PR_SET_SECCOMP) {
    return enterSandbox(filter, arguments[1] == SECCOMP_MODE_STRICT, next);
  }
  if (number == SYS_prctl && first == PR_SET_TSC && static_cast<int>(arguments[1]) == PR_TSC_SIGSEGV) {
    return enterSandbox(nullptr, true, next);
  }
  if (number == SYS_setrlimit) beforeLimit(arguments[0], arguments[1]);
  if (number == SYS_prlimit64) beforeLimit(arguments[1], arguments[2]);
  if (number == kLandlockRestrictSelf) expectLandlock();
  if (number == SYS_prctl && first == PR_SET_PTRACER) scan::program.ptracer = static_cast<int>(arguments[1]);
  if (number == SYS_unshare || number == SYS_setns)
    noteNamespaces(number == SYS_setns ? arguments[1] : first, number == SYS_setns);
  if (confines(number, arguments)) prepareForConfinement();
  return next();
}

void beforeCall(long number, long argument) {
  const long arguments[] = {argument, 0, 0};
  if (confines(number, arguments)) prepareForConfinement();
}

void beforeLimit(long resource, const void* limit) { beforeLimit(resource, reinterpret_cast<long>(limit)); }

using Syscall = long (*)(long, long, long, long, long, long, long);
using Prctl = int (*)(int, long, long, long, long);

Syscall nextSyscall() { return reinterpret_cast<Syscall>(TM_NEXT(syscall)); }
Prctl nextPrctl() { return reinterpret_cast<Prctl>(TM_NEXT(prctl)); }

TM_NOINLINE long watchedSyscall(long number, long a, long b, long c, long d, long e, long f) {
  const long arguments[] = {a, b, c};
  return aroundCall(number, arguments, [&] { return nextSyscall()(number, a, b, c, d, e, f); });
}

}  // namespace

// It ends in a jump, so that a clone onto a new stack returns to the caller as it would from libc's.
TM_HOOK long syscallHook(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long syscallHook(long number, long a, long b, long c, long d, long e, long f) {
  switch (number) {
    case SYS_futex:
    case SYS_clone:
    case 435:  // clone3
      return nextSyscall()(number, a, b, c, d, e, f);
    default:
      return watchedSyscall(number, a, b, c, d, e, f);
  }
}

TM_HOOK int prctlHook(int option, long a, long b, long c, long d) __asm__("prctl");
int prctlHook(int option, long a, long b, long c, long d) {
  const long arguments[] = {option, a, b};
  return static_cast<int>(aroundCall(SYS_prctl, arguments, [&]() -> long { return nextPrctl()(option, a, b, c, d); }));
}

TM_HOOK int setuid(uid_t user) noexcept { return beforeCall(SYS_setuid, user), TM_NEXT(setuid)(user); }
TM_HOOK int seteuid(uid_t user) noexcept { return beforeCall(SYS_setuid, user), TM_NEXT(seteuid)(user); }
TM_HOOK int setfsuid(uid_t user) noexcept { return beforeCall(SYS_setuid, user), TM_NEXT(setfsuid)(user); }
TM_HOOK int setreuid(uid_t owner, uid_t user) noexcept {
  return beforeCall(SYS_setuid, user), TM_NEXT(setreuid)(owner, user);
}
TM_HOOK int setresuid(uid_t owner, uid_t user, uid_t saved) noexcept {
  return beforeCall(SYS_setuid, user), TM_NEXT(setresuid)(owner, user, saved);
}
TM_HOOK int capset(void* header, const void* data) { return prepareForConfinement(), TM_NEXT(capset)(header, data); }
TM_HOOK int chroot(const char* path) noexcept { return prepareForConfinement(), TM_NEXT(chroot)(path); }
TM_HOOK int setns(int file, int kind) noexcept {
  return prepareForConfinement(), noteNamespaces(kind, true), TM_NEXT(setns)(file, kind);
}
TM_HOOK int unshare(int flags) noexcept {
  return beforeCall(SYS_unshare, flags), noteNamespaces(flags, false), TM_NEXT(unshare)(flags);
}

TM_HOOK int setrlimit(__rlimit_resource_t resource, const rlimit* limit) noexcept {
  return beforeLimit(resource, limit), TM_NEXT(setrlimit)(resource, limit);
}
TM_HOOK int setrlimit64(__rlimit_resource_t resource, const rlimit64* limit) noexcept {
  return beforeLimit(resource, limit), TM_NEXT(setrlimit64)(resource, limit);
}
TM_HOOK int prlimit(pid_t pid, __rlimit_resource resource, const rlimit* limit, rlimit* old) noexcept {
  return beforeLimit(resource, limit), TM_NEXT(prlimit)(pid, resource, limit, old);
}
TM_HOOK int prlimit64(pid_t pid, __rlimit_resource resource, const rlimit64* limit, rlimit64* old) noexcept {
  return beforeLimit(resource, limit), TM_NEXT(prlimit64)(pid, resource, limit, old);
}

// Python's ctypes and other foreign-function interfaces look these up in libc itself.
void tidemark::redirectSandboxLookups() {
  const LoadedFile libc = LoadedFile::containing(reinterpret_cast<uintptr_t>(TM_NEXT(chroot)));
  const LoadedFile collector = LoadedFile::collector();
  // Another library's hook would look for libc's function later, and find ours.
  if (libc.range().contains(reinterpret_cast<uintptr_t>(nextPrctl()))) {
    const Redirection redirection{"prctl", nullptr, collector.find("prctl")};
    redirectLookups(libc, &redirection, 1);
  }
  if (libc.range().contains(reinterpret_cast<uintptr_t>(nextSyscall()))) {
    const Redirection redirection{"syscall", nullptr, collector.find("syscall")};
    redirectLookups(libc, &redirection, 1);
  }
}
