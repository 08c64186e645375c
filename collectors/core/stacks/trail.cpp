#include "core/stacks/trail.h"

namespace tidemark {
namespace {

constexpr size_t kStoreBytes = size_t{6} << 20;
constexpr unsigned kMostCandidates = 32;
// A trail that fills before each leg was followed this often is not worth its cost, and closes for a long while.
constexpr uint64_t kFewestUses = 4;
constexpr int32_t kLongPatience = 1 << 20;

}  // namespace

void Trail::open() {
  patience_ = kLongPatience;
  if (store_ == nullptr) store_ = static_cast<Store*>(allocatePrivate(kStoreBytes));
  if (store_ == nullptr) return;
  for (unsigned list = 0; list < kLists; list++) *endOf(list) = Check::failing();
  memset(static_cast<void*>(store_->buckets), 0, sizeof store_->buckets);
  unused_ = reinterpret_cast<char*>(store_ + 1);
  last_ = nullptr;
  stack_ = followed_ = legs_ = 0;
  open_ = true;
}

void Trail::close() {
  open_ = false;
  patience_ = 0;
}

Trail::Leg* Trail::search(uint64_t key) {
  Leg* leg = bucketOf(key);
  for (unsigned tried = 0; leg != nullptr && tried < kMostCandidates; leg = leg->sibling, tried++) {
    if ((last_ != nullptr && leg == last_->next) || !leads(*leg, key)) continue;
    if (last_ != nullptr) last_->next = leg;
    return leg;
  }
  return nullptr;
}

Trail::Leg* Trail::makeRoom(size_t bytes) {
  if (unused_ + bytes <= reinterpret_cast<char*>(store_) + kStoreBytes) {
    unused_ += bytes;
    legs_++;
    return reinterpret_cast<Leg*>(unused_ - bytes);
  }
  const bool wasWorthIt = followed_ >= legs_ * kFewestUses;
  open();
  open_ = wasWorthIt;
  return nullptr;
}

void Trail::add(uint64_t key, const size_t (&counts)[kLists], uint64_t result) {
  key = mixHash(stack_, key);
  Leg made{key, 0, result, nullptr, nullptr, bucketOf(key), {}, {}};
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

  Leg* leg = makeRoom(sizeof(Leg) + (made.added[kNative] + made.added[kPython]) * sizeof(Check));
  if (leg == nullptr) return;
  *leg = made;
  auto* checks = reinterpret_cast<Check*>(leg + 1);
  for (unsigned list = 0; list < kLists; checks += made.added[list++]) {
    memcpy(checks, store_->drafts[list], made.added[list] * sizeof(Check));
  }
  bucketOf(key) = leg;
  if (last_ != nullptr) last_->next = leg;
  take(*leg);
}

}  // namespace tidemark
