// A shell makes us the leader of the job's process group. Started by the shell itself, a program that makes a group of
// its own, as `timeout` does, would have stayed in the job's group and kept the terminal. So we lend it the terminal.
#pragma once
#include <sys/types.h>

#include "core/base.h"

namespace tidemark {

class Terminal : Scoped {
 public:
  explicit Terminal(pid_t program);
  // Takes the terminal back.
  ~Terminal();

  // Lends it, if the program has left our group and the job is in the foreground. Returns whether it did.
  bool follow();
  // Another process of our group, such as a pager, was stopped for want of the terminal. Returns whether it has it now.
  bool serveOurGroup();
  // The program has stopped. After Ctrl-Z the rest of the job must stop too.
  void noteStop(int signal);

 private:
  bool takeBack();
  bool programIsWaiting() const;

  pid_t program_;
  int file_ = -1;
  bool contended_ = false;
};

}  // namespace tidemark
