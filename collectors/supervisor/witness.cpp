#include "supervisor/witness.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "core/kernel.h"
#include "supervisor/clock.h"
#include "supervisor/list.h"
#include "supervisor/proc_files.h"

namespace tidemark {
namespace {

constexpr char kName[] = "signal-witness";
constexpr int kGraceMs = 50;
constexpr int kWakeCheckMs = 100;
constexpr int kAnswerMs = 2000;

struct Sighting {
  int signal;
  pid_t sender;
};

struct Request {
  enum Kind { kAsk, kStartWaking, kStopWaking } kind;
  Sighting sighting;
};

bool readable(int file, int timeoutMs) {
  pollfd waited{file, POLLIN, 0};
  return poll(&waited, 1, timeoutMs) > 0;
}

class Sightings {
 public:
  Sightings() {
    sigset_t all;
    sigfillset(&all);
    file_ = signalfd(-1, &all, SFD_NONBLOCK);
  }

  int file() const { return file_; }

  void collect() {
    for (signalfd_siginfo info{}; read(file_, &info, sizeof info) > 0;) {
      const Sighting sighting{static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid)};
      if (sighting.signal < SIGRTMIN) take(sighting);  // Only real-time signals queue.
      seen_.add(sighting);
    }
  }

  // Continuing discards the supervisor's pending stops, so it will not ask about them.
  void forgetStops() {
    seen_.removeIf([](Sighting seen) { return isStop(seen.signal); });
  }

  bool await(Sighting wanted) {
    const uint64_t deadline = kernel::monotonicNs() + kGraceMs * kMillisecondNs;
    for (;; readable(file_, kGraceMs)) {
      collect();
      if (take(wanted)) return true;
      if (kernel::monotonicNs() >= deadline) return false;
    }
  }

 private:
  bool take(Sighting wanted) {
    bool found = false;
    seen_.removeIf([&](Sighting seen) {
      const bool first = !found && seen.signal == wanted.signal && seen.sender == wanted.sender;
      found = found || first;
      return first;
    });
    return found;
  }

  int file_;
  List<Sighting> seen_;
};

// `pkill tidemark` must miss the witness as it misses the program, and `pkill -f app` must hit both.
void takeOwnName(char** arguments, char** command) {
  prctl(PR_SET_NAME, kName);
  const size_t ourBytes = command[0] - arguments[0] - 1;
  memset(arguments[0], ' ', ourBytes);
  memcpy(arguments[0], kName, lesser(sizeof kName - 1, ourBytes));  // NOLINT: spaces follow, not a NUL
}

[[noreturn]] void serve(int socket, pid_t supervisor, pid_t program) {
  Sightings sightings;
  for (bool waking = false;;) {
    pollfd files[] = {{socket, POLLIN, 0}, {sightings.file(), POLLIN, 0}};
    if (poll(files, 2, waking ? kWakeCheckMs : -1) == 0) {
      const char state = readStat(program).state;
      if (state != 'T' && state != 't') kill(supervisor, SIGCONT);
    }
    sightings.collect();
    if (files[0].revents == 0) continue;
    Request request{};
    if (recv(socket, &request, sizeof request, 0) <= 0) _exit(0);
    waking = request.kind == Request::kStartWaking;
    if (request.kind == Request::kStartWaking) sightings.forgetStops();
    if (request.kind != Request::kAsk) continue;
    const bool seen = sightings.await(request.sighting);
    send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
  }
}

}  // namespace

void Witness::start(pid_t program, char** arguments, char** command) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  const pid_t supervisor = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    close(ends[0]);
    close(STDERR_FILENO);
    takeOwnName(arguments, command);
    serve(ends[1], supervisor, program);
  }
  close(ends[1]);
  socket_ = ends[0];
  pid_ = greater(pid, 0);
}

void Witness::end() {
  // Its pid is ours to signal only until it has been reaped.
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) == 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(socket_);
  *this = {};
}

bool Witness::alsoGot(const siginfo_t& signal) {
  const Request request{Request::kAsk, {signal.si_signo, signal.si_pid}};
  if (send(socket_, &request, sizeof request, MSG_NOSIGNAL) < 0) return false;
  // It may have been stopped with the group, and not continued with us.
  if (!readable(socket_, 4 * kGraceMs)) kill(pid_, SIGCONT);
  bool seen = false;
  if (!readable(socket_, kAnswerMs) || recv(socket_, &seen, sizeof seen, 0) <= 0) end();
  return seen;
}

void Witness::wakeUsWithProgram(bool on) const {
  const Request request{on ? Request::kStartWaking : Request::kStopWaking, {}};
  send(socket_, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace tidemark
