// Recognises the stacks of a thread that makes thousands of them in the same order again and again, as each step of a
// training loop does. They are too many for the StackCache, and walking them misses the CPU's cache at every frame.
//
// The predictor holds the checks of the current stack. A transition leads from that stack to another: it has the checks
// that differ, and points to the transition that came after it last time. If a step allocates from stacks A, B and C,
// the next step tries A > B and then B > C, with no search. Transitions are stored in the order of their first use, so
// a step reads them sequentially.
#pragma once
#include "core/process/arena.h"
#include "core/stacks/check.h"

namespace tidemark {

// Must start zeroed.
class StackPredictor {
 public:
  static constexpr size_t kMaxChecks = 2048;

  // Call when the thread does something typical of training, such as making a tensor. After enough calls, the predictor
  // opens.
  TM_INLINE void noteTrainingEvent() {
    if (TM_UNLIKELY(!open_) && --eventsUntilOpen_ < -kEventsToOpen) open();
  }
  TM_INLINE bool isOpen() const { return open_; }
  void close();

  // Returns the result that was added for the current stack, or 0. `key` covers what the checks cannot, such as
  // registers and the Python stack.
  TM_INLINE uint64_t find(uint64_t key) {
    key = mixHash(stack_, key);
    Transition* transition = last_ != nullptr ? last_->next : nullptr;
    if (TM_UNLIKELY(transition == nullptr || !leads(*transition, key)) && (transition = search(key)) == nullptr)
      return 0;
    take(*transition);
    return transition->result;
  }

  // Returns room for kMaxChecks. Fill it with the words that the walk read, innermost first, and then call add.
  Check* draft() { return store_->draft; }
  void add(uint64_t key, size_t count, uint64_t result);

  // Returns a slot in which the caller may store the address that it will read next. That address is prefetched the
  // next time round. It is null unless the last transition gave `result`.
  TM_INLINE void** memo(uint64_t result) { return open_ && last_ && last_->result == result ? &last_->memo : nullptr; }

 private:
  static constexpr int32_t kEventsToOpen = 256;
  static constexpr unsigned kBucketBits = 14;

  // In memory, a transition is followed by the checks that it adds.
  struct Transition {
    uint64_t key;  // Of the stack that it starts from, too.
    uint64_t stack;
    uint64_t result;
    void* memo;
    Transition* next;
    Transition* sibling;  // In its bucket.
    uint16_t kept;
    uint16_t added;

    TM_INLINE const Check* checks() const { return reinterpret_cast<const Check*>(this + 1); }
  };

  struct Store {
    // The current stack. It ends where the array does, in a check that never holds.
    Check stack[kMaxChecks + 1];
    Check draft[kMaxChecks];
    Transition* buckets[size_t{1} << kBucketBits];
  };

  TM_INLINE Check* end() const { return store_->stack + kMaxChecks; }
  TM_INLINE Transition*& bucketOf(uint64_t key) const { return store_->buckets[key >> (64 - kBucketBits)]; }

  TM_INLINE bool leads(const Transition& transition, uint64_t key) const {
    if (transition.key != key) return false;
    for (size_t i = 0; i < transition.added; i++) {
      if (!transition.checks()[i].holds()) return false;
    }
    return firstFailing(end() - transition.kept) == end();
  }

  TM_INLINE void take(Transition& transition) {
    Check* const first = end() - transition.kept - transition.added;
    for (size_t i = 0; i < transition.added; i++) first[i] = transition.checks()[i];
    stack_ = transition.stack;
    last_ = &transition;
    hits_++;
    if (transition.next != nullptr) fetch(*transition.next);
  }

  // The previous call has prefetched the transition's first cache line, unless the order has changed.
  static TM_INLINE void fetch(const Transition& transition) {
    for (size_t line = 1; line <= 6; line++)
      __builtin_prefetch(reinterpret_cast<const char*>(&transition) + line * kCacheLine);
    __builtin_prefetch(transition.next);
    __builtin_prefetch(transition.memo, 1);
    __builtin_prefetch(static_cast<char*>(transition.memo) + kCacheLine, 1);
  }

  TM_COLD void open();
  Transition* search(uint64_t key);
  Transition* makeRoom(size_t bytes);

  bool open_;
  int32_t eventsUntilOpen_;
  uint64_t stack_;  // A hash of the current stack's checks, or 0 if there is none.
  Transition* last_;
  Store* store_;
  char* unused_;
  uint64_t hits_;
  uint64_t transitions_;
};

}  // namespace tidemark
