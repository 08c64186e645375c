// A tally holds the counters of one site: blocks and bytes allocated and freed, sizes and lifetimes. OpenTally gives a
// thread write access to one. It never waits: a thread that finds the shared tally locked gets a private one, and the
// reader adds them up.
#pragma once
#include "core/process/thread.h"

namespace tidemark {

class OpenTally : Scoped {
 public:
  TM_INLINE OpenTally(Thread& thread, Ref shared, CodePath path = CodePath::General)
      : ref_(shared),
        shared_(process.capture.at<TallyRecord>(shared)),
        own_(&shared_),
        alone_(path == CodePath::OneThread) {
    if (alone_ || (load(shared_.contended) == 0 && tryLock(shared_))) return;
    ref_ = thread.privateTallies.find(shared);
    if (TM_UNLIKELY(ref_ == 0)) ref_ = choose(thread, shared);
    own_ = ref_ != 0 ? &process.capture.at<TallyRecord>(ref_) : nullptr;
  }
  TM_INLINE ~OpenTally() {
    if (!alone_ && own_ == &shared_) store(shared_.lock, 0);
  }

  TM_INLINE explicit operator bool() const { return alone_ || TM_LIKELY(own_ != nullptr); }
  TM_INLINE TallyRecord& operator*() const { return *own_; }
  TM_INLINE TallyRecord* operator->() const { return own_; }
  TM_INLINE Ref ref() const { return ref_; }

  // The site's live bytes over all threads. Private tallies add theirs to the shared one in batches.
  TM_INLINE int64_t siteLiveBytes() const {
    if (alone_) return static_cast<int64_t>(shared_.allocated[1] - shared_.freed[1]);
    int64_t unpassed = 0;
    if (own_ != &shared_) {
      unpassed = liveBytes(*own_) - own_->passed;
      if (TM_UNLIKELY(unpassed >= kBatchBytes || unpassed <= -kBatchBytes)) {
        own_->passed += unpassed;
        atomicAdd(shared_.passed, unpassed);
        unpassed = 0;
      }
    }
    return liveBytes(shared_) + load(shared_.passed) + unpassed;
  }

  // A block of `oldBytes` was replaced by one of `bytes`.
  enum class Resize : uint8_t { InPlace, Moved, Copied };
  void countResize(HistoryWriter& history, Resize how, uint64_t oldBytes, uint64_t bytes, uint64_t weight) const;

 private:
  static TM_INLINE bool tryLock(TallyRecord& tally) { return exchange(tally.lock, 1) == 0; }
  static TM_INLINE int64_t liveBytes(const TallyRecord& tally) {
    const uint64_t allocated = load(tally.allocated[1]);
    return static_cast<int64_t>(allocated - load(tally.freed[1]));
  }
  static Ref choose(Thread& thread, Ref shared);

  Ref ref_;
  TallyRecord& shared_;
  TallyRecord* own_;
  bool alone_;
};

}  // namespace tidemark
