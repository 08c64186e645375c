// Under --scratch, captures are written on the node, and copied from there to the profile.
#pragma once
#include <pthread.h>
#include <semaphore.h>

#include "supervisor/claim.h"

namespace tidemark {

class Scratch {
 public:
  // It does nothing unless `make` is called.
  explicit Scratch(const Claim& claim) : claim_(claim) {}

  // Makes a private folder in `place`, which holds captures/ as a profile does. Returns false after a message.
  bool make(const char* place);
  // Returns the folder that captures are written to, once the profile is claimed.
  const char* prepare() const;
  // Copies now and then on a thread of its own: a stalled file server must not hold up the program's signals.
  void start();
  // Copies at once. A scheduler's signal is often the last warning before SIGKILL.
  void hurry();
  // Copies for the last time and removes the folder. If captures stay behind, a message says so.
  void finish();
  // For a program that never started.
  void remove() const;

 private:
  enum class Round { kInterim, kLast };

  static void* copyUntilFinished(void* scratch);
  int copyAll(Round round) const;
  int copy(const char* name, Round round) const;

  const Claim& claim_;
  char folder_[PATH_MAX] = "";
  pthread_t thread_{};
  sem_t wake_{};
  bool started_ = false;
  bool finishing_ = false;
};

}  // namespace tidemark
