// Under --scratch, captures are written on the node, and copied from there to the profile.
#pragma once
#include <pthread.h>
#include <semaphore.h>

#include "supervisor/proc_files.h"

namespace tidemark {

class Scratch {
 public:
  // With a null `folder` it does nothing. It holds captures/, as a profile does.
  Scratch(const char* folder, const char* profile) : folder_(folder), profile_(profile) {}

  // Copies now and then on a thread of its own: a stalled file server must not hold up the program's signals.
  void start();
  // Copies at once. A scheduler's signal is often the last warning before SIGKILL.
  void hurry();
  // Copies for the last time and removes the folder. Returns 0, or an errno if captures stay behind.
  int finish();
  // For a program that never started.
  void remove() const;

 private:
  enum class Round { kInterim, kLast };

  static void* copyUntilFinished(void* scratch);
  int copyAll(Round round) const;
  int copy(const char* name, Round round) const;

  const char* folder_;
  const char* profile_;
  pthread_t thread_{};
  sem_t wake_{};
  bool started_ = false;
  bool finishing_ = false;
};

}  // namespace tidemark
