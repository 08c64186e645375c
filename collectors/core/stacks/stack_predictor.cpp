#include "core/stacks/stack_predictor.h"

namespace tidemark {
namespace {

constexpr size_t kStoreBytes = size_t{6} << 20;
constexpr unsigned kMostCandidates = 32;
// If the store fills before its transitions were used this often on average, the predictor closes for a long while.
constexpr uint64_t kFewestUses = 4;
constexpr int32_t kEventsToReopen = 1 << 20;

}  // namespace

void StackPredictor::open() {
  eventsUntilOpen_ = kEventsToReopen;
  if (store_ == nullptr) store_ = static_cast<Store*>(allocatePrivate(kStoreBytes));
  if (store_ == nullptr) return;
  for (unsigned list = 0; list < kLists; list++) *endOf(list) = Check::failing();
  memset(static_cast<void*>(store_->buckets), 0, sizeof store_->buckets);
  unused_ = reinterpret_cast<char*>(store_ + 1);
  last_ = nullptr;
  stack_ = hits_ = transitions_ = 0;
  open_ = true;
}

void StackPredictor::close() {
  open_ = false;
  eventsUntilOpen_ = 0;
}

StackPredictor::Transition* StackPredictor::search(uint64_t key) {
  Transition* transition = bucketOf(key);
  for (unsigned tried = 0; transition != nullptr && tried < kMostCandidates;
       transition = transition->sibling, tried++) {
    if ((last_ != nullptr && transition == last_->next) || !leads(*transition, key)) continue;
    if (last_ != nullptr) last_->next = transition;
    return transition;
  }
  return nullptr;
}

StackPredictor::Transition* StackPredictor::makeRoom(size_t bytes) {
  if (unused_ + bytes <= reinterpret_cast<char*>(store_) + kStoreBytes) {
    unused_ += bytes;
    transitions_++;
    return reinterpret_cast<Transition*>(unused_ - bytes);
  }
  const bool wasWorthIt = hits_ >= transitions_ * kFewestUses;
  open();
  open_ = wasWorthIt;
  return nullptr;
}

void StackPredictor::add(uint64_t key, const size_t (&counts)[kLists], uint64_t result) {
  key = mixHash(stack_, key);
  Transition made{key, 0, result, nullptr, nullptr, bucketOf(key), {}, {}};
  for (unsigned list = 0; list < kLists; list++) {
    const Check* const first = store_->drafts[list];
    const Check* const end = first + counts[list];
    const ptrdiff_t most = lesser<size_t>(counts[list], last_ != nullptr ? last_->kept[list] + last_->added[list] : 0);
    ptrdiff_t kept = 0;
    while (kept < most && end[-1 - kept] == endOf(list)[-1 - kept]) kept++;
    made.kept[list] = kept;
    made.added[list] = counts[list] - kept;
    made.stack = mixHash(made.stack, counts[list]);
    for (const Check* check = first; check != end; check++) {
      made.stack = mixHash(made.stack, hashPair(reinterpret_cast<uintptr_t>(check->slot), check->value));
    }
  }

  Transition* transition = makeRoom(sizeof(Transition) + (made.added[kNative] + made.added[kPython]) * sizeof(Check));
  if (transition == nullptr) return;
  *transition = made;
  auto* checks = reinterpret_cast<Check*>(transition + 1);
  for (unsigned list = 0; list < kLists; checks += made.added[list++]) {
    memcpy(checks, store_->drafts[list], made.added[list] * sizeof(Check));
  }
  bucketOf(key) = transition;
  if (last_ != nullptr) last_->next = transition;
  take(*transition);
}

}  // namespace tidemark
