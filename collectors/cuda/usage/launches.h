// A kernel's first launch may load its code or enlarge local memory, and later ones take nothing. So once a program
// only repeats its kernels, launches go unwatched, until it asks for a new one.
#pragma once
#include "core/spin_lock.h"
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

class LaunchWatch {
 public:
  // `id` is a driver function that takes a kernel.
  void cover(CUpti_SubscriberHandle subscriber, CUpti_CallbackId id);
  bool isResting() const { return load(resting_); }

  // These two enclose a call that loads code or launches it for the first time.
  void beginNews();
  void endNews();
  void countRepeat();

 private:
  void rest(bool resting);

  SpinLock lock_;
  bool resting_;
  unsigned newsInProgress_;
  unsigned repeats_;
  CUpti_SubscriberHandle subscriber_;
  CUpti_CallbackId ids_[32];
  unsigned idCount_;
};

inline LaunchWatch launchWatch;

}  // namespace tidemark::cuda
