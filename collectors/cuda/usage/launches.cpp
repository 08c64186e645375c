#include "cuda/usage/launches.h"

#include "cuda/calls/functions.h"
#include "cuda/hooks/guest.h"

namespace tidemark::cuda {
namespace {

constexpr unsigned kRepeatsBeforeRest = 2000;

}  // namespace

void LaunchWatch::cover(CUpti_SubscriberHandle subscriber, CUpti_CallbackId id) {
  subscriber_ = subscriber;
  if (idCount_ < sizeof ids_ / sizeof *ids_) ids_[idCount_++] = id;
}

void LaunchWatch::rest(bool resting) {
  if (exchange(resting_, resting) == resting) return;
  for (unsigned i = 0; i < idCount_; i++) {
    constexpr CUpti_CallbackDomain kDriver = CUPTI_CB_DOMAIN_DRIVER_API;
    if (followedFunction(kDriver, ids_[i]) != nullptr || (resting && guestWants(kDriver, ids_[i]))) continue;
    cupti.EnableCallback(resting ? 0 : 1, subscriber_, kDriver, ids_[i]);
  }
}

void LaunchWatch::beginNews() {
  const Locked locked(lock_);
  atomicAdd(newsInProgress_, 1);
  store(repeats_, 0);
  rest(false);
}

void LaunchWatch::endNews() { atomicAdd(newsInProgress_, -1); }

// A call whose start was seen must be seen to end, so there is no rest during one.
void LaunchWatch::countRepeat() {
  if (atomicAdd(repeats_, 1) % kRepeatsBeforeRest != 0) return;
  const Locked locked(lock_);
  if (load(newsInProgress_) == 0) rest(true);
}

}  // namespace tidemark::cuda
