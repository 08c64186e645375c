// Keeps a bad object from ending the scan. A thread may have been stopped while it changed one, and an extension's
// tp_traverse may crash, or wait for a lock that a stopped thread holds.
#pragma once
#include "scan/marker.h"
#include "scan/python/layout.h"

namespace tidemark::scan {

class GuardedReads : Scoped {
 public:
  explicit GuardedReads(uint64_t deadlineNs);
  ~GuardedReads();

  // Returns false if `work` ended in a fault or a hang. Attempts may nest.
  template <class Work>
  TM_NOINLINE bool attempt(Work work) {
    sigjmp_buf resume;
    sigjmp_buf* const outer = faultReturn;
    if (sigsetjmp(resume, 0) != 0) {
      faultReturn = outer;
      traversed_ = nullptr;
      return false;
    }
    faultReturn = &resume;
    work();
    faultReturn = outer;
    return true;
  }

  // Call once for each reference. Returns whether there is time for more.
  TM_INLINE bool step() {
    if (TM_UNLIKELY(++steps_ % 4096 == 0) && kernel::monotonicNs() > deadlineNs_) isOutOfTime_ = true;
    return !isOutOfTime_;
  }
  bool isOutOfTime() const { return isOutOfTime_; }

  // Calls `visit` with what an object shows the cycle collector. Returns false if that may not have been all.
  // Call it within an attempt.
  template <class Visit>
  bool traverse(Object object, Visit visit) {
    const auto callback = [](Object child, void* argument) {
      const Object type = exchange(active_->traversed_, nullptr);
      const bool goesOn = active_->step();
      if (goesOn) (*static_cast<Visit*>(argument))(child);
      store(active_->traversed_, type);
      return goesOn ? 0 : 1;
    };
    return callTraverse(object, callback, &visit);
  }

 private:
  bool callTraverse(Object object, int (*callback)(Object, void*), void* argument);
  static void onTick(int signal);

  static inline GuardedReads* active_;
  uint64_t deadlineNs_;
  bool isOutOfTime_ = false;
  uint64_t steps_ = 0;
  uint64_t stepsAtTick_ = 0;
  int timer_ = -1;
  Object traversed_ = nullptr;  // The type whose code is running.
  Object hungTypes_[4] = {};
  size_t hungCount_ = 0;
};

}  // namespace tidemark::scan
