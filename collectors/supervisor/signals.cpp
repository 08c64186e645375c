#include "supervisor/signals.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/clock.h"

namespace tidemark {
namespace {

sigset_t setOf(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

bool isPending(int signal) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

// A terminal sends these to a whole group. It sends SIGHUP to the session's leader alone.
bool isFromTerminal(const siginfo_t& signal) {
  const int number = signal.si_signo;
  return signal.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGWINCH || isStop(number));
}

bool reachedGroup(const siginfo_t& signal, Witness& witness) {
  if (isFromTerminal(signal)) return true;
  if (!witness.alsoGot(signal)) return false;
  // `timeout` signals us and then the group. The kernel would merge the two, and the witness has.
  const sigset_t same = setOf(signal.si_signo);
  const timespec noWait{};
  if (signal.si_signo < SIGRTMIN) sigtimedwait(&same, nullptr, &noWait);
  return true;
}

void takeDefaultAction(int number) {
  const sigset_t only = setOf(number);
  signal(number, SIG_DFL);
  kill(getpid(), number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

InheritedSignals blockSignals() {
  InheritedSignals inherited{};
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &inherited.mask);
  const struct sigaction byDefault {};  // With SIGCHLD ignored, the kernel would discard the program's status.
  sigaction(SIGCHLD, &byDefault, &inherited.childAction);
  return inherited;
}

void InheritedSignals::restore() const {
  sigaction(SIGCHLD, &childAction, nullptr);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
}

bool awaitSignal(uint64_t timeoutNs, siginfo_t& signal) {
  sigset_t all;
  sigfillset(&all);
  const timespec timeout{static_cast<time_t>(timeoutNs / kSecondNs), static_cast<long>(timeoutNs % kSecondNs)};
  return sigtimedwait(&all, &signal, &timeout) > 0;
}

void passOn(const siginfo_t& signal, pid_t program, Witness& witness) {
  const int number = signal.si_signo;
  const pid_t sender = signal.si_code <= 0 ? signal.si_pid : 0;
  if (sender != 0 && (sender == getpid() || sender == witness.pid())) return;
  if (reachedGroup(signal, witness)) {
    // In our place, as the group's leader, the program would have stayed in the group that it has made for itself.
    if (getpgrp() == getpid() && getpgid(program) == program) kill(-program, number);
  } else if (sender == program && (number == SIGUSR1 || number == SIGUSR2)) {
    if (getppid() > 1) kill(getppid(), number);  // That is how a server tells its parent that it is ready.
  } else if (signal.si_code == SI_QUEUE) {
    sigqueue(program, number, signal.si_value);
  } else if (!isStop(number) || !isPending(SIGCONT)) {
    kill(program, number);
  }
}

void stopLike(int signal, const Witness& witness) {
  if (isPending(SIGCONT)) return;  // We were stopped with it, and stopping again would discard this.
  witness.wakeUsWithProgram(true);
  takeDefaultAction(signal);
  witness.wakeUsWithProgram(false);
}

void endLike(int status) {
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  // A core file of ours would replace the program's.
  const rlimit noCore{};
  setrlimit(RLIMIT_CORE, &noCore);
  prctl(PR_SET_DUMPABLE, 0);
  takeDefaultAction(WTERMSIG(status));
  _exit(128 + WTERMSIG(status));  // A container's first process cannot signal itself.
}

}  // namespace tidemark
