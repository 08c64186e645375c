#include "scan/task.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <initializer_list>

#include "scan/parked_threads.h"
#include "scan/roots.h"
#include "scan/scan.h"

namespace tidemark::scan {
namespace {

constexpr size_t kStackBytes = 256 << 10;
constexpr int kTaskFlags = CLONE_VM | CLONE_UNTRACED | CLONE_CHILD_CLEARTID;

void onFault(int signal, siginfo_t* info, void* /*context*/) {
  faultAddress = reinterpret_cast<uintptr_t>(info->si_addr);
  if (faultReturn != nullptr && (signal == SIGSEGV || signal == SIGBUS)) siglongjmp(*faultReturn, 1);
  if (signal == SIGSYS) giveUp(info->si_syscall == SYS_ptrace ? ScanOutcome::NoPtrace : ScanOutcome::Forbidden);
  giveUp(ScanOutcome::Crashed);
}

// The task has its own copy of the handlers, the limits and the descriptors. Before Linux 5.16, a signal that dumps
// core would kill the program with it.
void isolateTask() {
  constexpr rlimit kNoCore{1, 1};  // Even where cores go to a pipe.
  kernel::call(SYS_prlimit64, 0, RLIMIT_CORE, &kNoCore, nullptr);
  kernel::call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  kernel::call(SYS_prctl, PR_SET_NAME, "tidemark-scan");
  struct sigaction action {};
  action.sa_sigaction = onFault;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  uint64_t faults = 0;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS}) {
    nextSigaction()(signal, &action, nullptr);
    faults |= uint64_t{1} << (signal - 1);
  }
  kernel::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, nullptr, sizeof faults);
  // The program may have used up its descriptors.
  int spare[3];
  for (int& file : spare) file = kernel::open("/proc/self/stat", O_RDONLY);
  for (int i = 0; i < 3; i++) kernel::close(spare[i] >= 0 ? spare[i] : i);
  // In a /proc of another namespace, our thread ids would name strangers.
  char self[16] = {};
  kernel::call(SYS_readlinkat, AT_FDCWD, "/proc/self", self, sizeof self - 1);
  if (parseNumber(self) != static_cast<uint64_t>(kernel::pid())) giveUp(ScanOutcome::NoProc);
}

int startTask(void* /*argument*/) {
  isolateTask();
  Array<StoppedThread> stopped;
  if (isPtraceFatal && !isSingleThreaded() && !task.parksThreads) giveUp(ScanOutcome::NoPtrace);
  (task.parksThreads ? parkThreads : stopThreads)(askingThread.tid, stopped);
  task.hasStoppedThreads = stopped.size() > 0 && !task.parksThreads;
  task.work(stopped);
  return 0;
}

void reap(pid_t child) {
  while (kernel::call(SYS_wait4, child, nullptr, __WALL, nullptr) == -EINTR) {
  }
}

// The program should be dead by now, so its other threads stay stopped until the asking thread has ended it.
void linger() {
  constexpr uint64_t kParentDied = uint64_t{1} << (SIGHUP - 1);
  constexpr timespec kLongest{1, 0};
  kernel::call(SYS_prctl, PR_SET_PDEATHSIG, SIGHUP);
  kernel::call(SYS_rt_sigprocmask, SIG_BLOCK, &kParentDied, nullptr, sizeof kParentDied);
  task.isLingering = true;
  store(task.isAlive, 0);
  kernel::call(SYS_futex, &task.isAlive, FUTEX_WAKE, 1);
  kernel::call(SYS_rt_sigtimedwait, &kParentDied, nullptr, &kLongest, sizeof kParentDied);
}

uint64_t highWaterBytes() {
  rusage usage{};
  kernel::call(SYS_getrusage, RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

}  // namespace

// Yama lets only ancestors trace a process, and the descendants of one that it names.
void runTask() {
  void* stack = kernel::map(kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  task.record->outcome = ScanOutcome::NoMemory;
  if (stack == nullptr) return;
  scratch = {{{reinterpret_cast<uintptr_t>(stack), kStackBytes}}, 1};
  faultReturn = nullptr;
  const bool namesTracer = !isSingleThreaded() && program.ptracer != static_cast<long>(PR_SET_PTRACER_ANY);
  if (namesTracer) kernel::call(SYS_prctl, PR_SET_PTRACER, process.pid);
  task.isAlive = 1;
  WriterRecord& writer = process.capture.writer();
  // The supervisor trusts the mark that wait gives only for a process that had no child, and the task is one.
  const uint64_t markBytes = highWaterBytes();
  if (markBytes > writer.scanMarkBytes) writer.highWaterBytes = markBytes;
  atomicAdd(writer.scanEdges, 1);
  task.record->outcome = ScanOutcome::Crashed;
  local.isScanning = true;
  const pid_t child =
      clone(startTask, static_cast<char*>(stack) + kStackBytes, kTaskFlags, nullptr, nullptr, nullptr, &task.isAlive);
  if (child < 0) task.record->outcome = errno == ENOMEM ? ScanOutcome::NoMemory : ScanOutcome::Forbidden;
  while (child > 0 && load(task.isAlive) != 0) {
    constexpr timespec kPause{0, 100'000'000};
    kernel::call(SYS_futex, &task.isAlive, FUTEX_WAIT, 1, &kPause);
    // The task watches the time itself, so this ends only one that hangs.
    if (kernel::monotonicNs() < task.deadlineNs + 2 * kSecondNs) continue;
    kernel::call(SYS_kill, child, SIGKILL);
    break;
  }
  local.isScanning = false;
  if (task.isLingering) return;
  if (child > 0) reap(child);
  if (namesTracer) kernel::call(SYS_prctl, PR_SET_PTRACER, program.ptracer);
  for (size_t i = 0; i < scratch.count; i++)
    kernel::call(SYS_munmap, scratch.mappings[i].start, scratch.mappings[i].bytes);
  if (const uint64_t bytes = highWaterBytes(); bytes > markBytes) store(writer.scanMarkBytes, bytes);
  atomicAdd(writer.scanEdges, 1);
}

// Before Linux 5.16, a seccomp filter that kills the task kills the program too. So a child tries first, while a fork
// is still cheap.
bool wouldDieOfPtrace() {
  utsname system{};
  if (kernel::call(SYS_prctl, PR_GET_SECCOMP) <= 0 || kernel::call(SYS_uname, &system) != 0) return false;
  const char* dot = strchr(system.release, '.');
  if (dot == nullptr || parseNumber(system.release) * 1000 + parseNumber(dot + 1) >= 5016) return false;
  const long child = kernel::call(SYS_clone, CLONE_UNTRACED, 0, 0, 0, 0);
  if (child == 0) {
    kernel::call(SYS_prctl, PR_SET_DUMPABLE, 0);
    kernel::call(SYS_ptrace, -1, 0, 0, 0);
    kernel::call(SYS_exit, 0);
  }
  int status = 1;
  return child < 0 || kernel::call(SYS_wait4, child, &status, __WALL, nullptr) < 0 || status != 0;
}

void giveUp(ScanOutcome outcome) {
  store(task.record->outcome, outcome);
  const bool isOver = outcome == ScanOutcome::Complete || outcome == ScanOutcome::OutOfTime;
  if (isOver && task.record->cause == ScanCause::Signal && task.hasStoppedThreads) linger();
  for (;;) kernel::enter(SYS_exit, std::initializer_list<long>{0, 0, 0, 0, 0, 0}.begin());
}

void checkDeadline() {
  if (kernel::monotonicNs() > task.deadlineNs) giveUp(ScanOutcome::OutOfTime);
}

bool isAllowed() {
  if (kernel::isForbidden == nullptr) return false;
  for (const long number :
       {SYS_wait4, SYS_exit, SYS_kill, SYS_munmap, SYS_getrusage, SYS_rt_sigaction, SYS_rt_sigreturn,
        SYS_rt_tgsigqueueinfo, SYS_rt_sigpending, SYS_timer_create, SYS_timer_settime, SYS_timer_delete}) {
    if (kernel::isForbidden(number, {})) return false;
  }
  return settings.scan != ScanSetting::Forbidden && !kernel::isForbidden(SYS_clone, {kTaskFlags}) &&
         !kernel::isForbidden(SYS_prctl, {PR_SET_PTRACER}) && !kernel::isForbidden(SYS_prctl, {PR_GET_SECCOMP}) &&
         !kernel::isForbidden(SYS_futex, {0, FUTEX_WAIT});
}

bool withThreadsStopped(bool (*work)(const Array<StoppedThread>& stopped)) {
  static ScanRecord unwritten;
  if (isSingleThreaded()) return work({});
  const Locked locked(process.scans.lock);
  static bool (*asked)(const Array<StoppedThread>&);
  asked = work;
  const auto inTask = [](Array<StoppedThread>& stopped) {
    giveUp(asked(stopped) ? ScanOutcome::Complete : ScanOutcome::Forbidden);
  };
  if (!isAllowed() || wouldDieOfPtrace()) return false;
  askingThread.tid = static_cast<pid_t>(kernel::call(SYS_gettid));
  // The program may have named a tracer, which the kernel does not tell. So ours is named only if it must be.
  for (const long ptracer : {static_cast<long>(PR_SET_PTRACER_ANY), 0L}) {
    program.ptracer = ptracer;
    task = {&unwritten, kernel::monotonicNs(), inTask};
    runTask();
    if (unwritten.outcome != ScanOutcome::NoPtrace) break;
  }
  return unwritten.outcome == ScanOutcome::Complete;
}

}  // namespace tidemark::scan
