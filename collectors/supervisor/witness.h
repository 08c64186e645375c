// The kernel does not tell whether a signal was sent to the supervisor alone, or to its whole process group or job. The
// witness is an idle process beside the program. A signal that reached the witness has reached the program too, and so
// must not be passed on a second time.
#pragma once
#include <signal.h>

namespace tidemark {

inline bool wantsTerminal(int signal) { return signal == SIGTTIN || signal == SIGTTOU; }
inline bool isStop(int signal) { return signal == SIGTSTP || wantsTerminal(signal); }

class Witness {
 public:
  // All signals must be blocked. `arguments` are our own, and `command` is the program's part of them.
  void start(pid_t program, char** arguments, char** command);
  void end();

  // Whether it got the same signal from the same sender. It waits a moment for one that is sent pid by pid.
  bool alsoGot(const siginfo_t& signal);
  // While this is on, the witness sends the supervisor SIGCONT whenever the program is not stopped.
  void wakeUsWithProgram(bool on) const;

  pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  int socket_ = -1;
};

}  // namespace tidemark
