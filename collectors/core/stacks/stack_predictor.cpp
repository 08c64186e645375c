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
  *end() = Check::failing();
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

void StackPredictor::add(uint64_t key, size_t count, uint64_t result) {
  key = mixHash(stack_, key);
  const Check* const checks = store_->draft;
  const size_t most = lesser<size_t>(count, last_ != nullptr ? last_->kept + last_->added : 0);
  uint16_t kept = 0;
  while (kept < most && checks[count - 1 - kept] == end()[-1 - kept]) kept++;
  const auto added = static_cast<uint16_t>(count - kept);
  uint64_t stack = mixHash(0, count);
  for (size_t i = 0; i < count; i++)
    stack = mixHash(stack, hashPair(reinterpret_cast<uintptr_t>(checks[i].slot), checks[i].value));

  Transition* transition = makeRoom(sizeof(Transition) + added * sizeof(Check));
  if (transition == nullptr) return;
  *transition = {key, stack, result, nullptr, nullptr, bucketOf(key), kept, added};
  memcpy(reinterpret_cast<Check*>(transition + 1), checks, added * sizeof(Check));
  bucketOf(key) = transition;
  if (last_ != nullptr) last_->next = transition;
  take(*transition);
}

}  // namespace tidemark
