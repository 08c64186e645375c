#include "supervisor/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "supervisor/descendants.h"

namespace tidemark {

Terminal::Terminal(pid_t program) : program_(program) {
  if (getpgrp() == getpid()) file_ = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

Terminal::~Terminal() {
  takeBack();
  if (file_ >= 0) close(file_);
}

bool Terminal::follow() {
  if (file_ < 0 || getpgid(program_) != program_ || tcgetpgrp(file_) != getpgrp()) return false;
  if ((contended_ && !programIsWaiting()) || tcsetpgrp(file_, program_) != 0) return false;
  kill(-program_, SIGCONT);  // It may have used the terminal already, and been stopped for that.
  return true;
}

bool Terminal::serveOurGroup() {
  if (!takeBack()) return false;
  contended_ = true;
  kill(0, SIGCONT);
  return true;
}

void Terminal::noteStop(int signal) {
  if (takeBack() && signal == SIGTSTP) kill(0, signal);
}

// SIGTTOU is blocked, so this works from the background.
bool Terminal::takeBack() { return file_ >= 0 && tcgetpgrp(file_) == program_ && tcsetpgrp(file_, getpgrp()) == 0; }

bool Terminal::programIsWaiting() const {
  List<Descendant> descendants;
  listDescendants(descendants);
  for (const auto& [pid, stat] : descendants) {
    if (stat.state == 'T' && getpgid(pid) == program_) return true;
  }
  return false;
}

}  // namespace tidemark
