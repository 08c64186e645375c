// Hands the terminal to a program that makes its own process group, as `timeout` does. Without Tidemark that program
// would already lead the job's group, and so keep the terminal. Under Tidemark the supervisor leads that group, so the
// program's new group would be in the background.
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
