#include "supervisor/children.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/clock.h"
#include "supervisor/list.h"
#include "supervisor/proc_files.h"

namespace tidemark {
namespace {

// SIGKILL cannot be passed on, yet whoever sends it to us means the program.
pid_t forkTiedToUs() {
  const pid_t supervisor = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) raise(SIGKILL);
  }
  return pid;
}

}  // namespace

pid_t startProgram(char** command, char** environment, const char* profile, const char* id,
                   const InheritedSignals& signals) {
  int failure[2];
  if (pipe2(failure, O_CLOEXEC) != 0) return -errno;
  const pid_t pid = forkTiedToUs();
  int error = errno;
  if (pid == 0) {
    environ = environment;
    setenv("TIDEMARK_PROFILE", profile, 1);
    setenv("TIDEMARK_PROFILE_ID", id, 1);
    signals.restore();
    execvp(command[0], command);
    error = errno;
    _exit(write(failure[1], &error, sizeof error) > 0 ? 0 : 126);
  }
  close(failure[1]);
  const bool started = pid > 0 && read(failure[0], &error, sizeof error) <= 0;
  close(failure[0]);
  if (!started && pid > 0) waitpid(pid, nullptr, 0);
  return started ? pid : -error;
}

void releaseDescriptors() {
  constexpr int kUsualLimit = 1024;
  List<int> files;
  if (!forEachNumberIn(Path("/proc/self", "fd"), [&](int file) { files.add(file); })) {
    for (int file = 0; file < kUsualLimit; file++) files.add(file);
  }
  // MPICH's launcher kills the whole job when this one closes, before we could note how the program ended.
  const char* launcher = getenv("PMI_FD");
  const long kept = launcher != nullptr ? strtol(launcher, nullptr, 10) : -1;
  for (const int file : files) {
    if (file != STDERR_FILENO && (file != kept || file < STDERR_FILENO)) close(file);
  }
  // Nothing that we open later may take a standard descriptor's number.
  int null = 0;
  while ((null = open("/dev/null", O_RDWR)) >= 0 && null <= STDERR_FILENO) {
  }
  if (null >= 0) close(null);
}

void printReport(const char* reporter, const char* profile, const InheritedSignals& signals) {
  siginfo_t signal{};
  while (awaitSignal(0, signal)) {  // These were meant for the program.
  }
  const pid_t pid = forkTiedToUs();
  if (pid == 0) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    signals.restore();
    execl(reporter, reporter, "report", "--short", profile, nullptr);
    perror(reporter);
    _exit(126);
  }
  for (int status = 0; pid > 0;) {
    const pid_t changed = waitpid(pid, &status, WNOHANG | WUNTRACED);
    if (changed > 0 && WIFSTOPPED(status)) {
      stopLike(WSTOPSIG(status), Witness());
    } else if (changed != 0) {
      return;
    } else if (awaitSignal(kSecondNs, signal)) {
      // Only a request to end or go on concerns the report; a scheduler's SIGUSR1 would kill it.
      const int number = signal.si_signo;
      if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGCONT) kill(pid, number);
    }
  }
}

}  // namespace tidemark
