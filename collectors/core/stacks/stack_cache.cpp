#include "core/stacks/stack_cache.h"

namespace tidemark {

Check* StackCache::draft() {
  if (checks_ == nullptr) checks_ = static_cast<Check*>(allocatePrivate(kCapacity * sizeof(Check)));
  if (used_ + kMaxChecks + 1 > kCapacity) clear();
  return checks_ != nullptr ? checks_ + used_ : nullptr;
}

// Follows the trie as find did, and leaves out the checks that find makes on its way.
void StackCache::add(uint64_t key, size_t count, Ref result) {
  Check* const drafted = checks_ + used_;
  size_t made = 0;
  while (entries_[indexOf(key)].key == key) {
    const Entry& entry = entries_[indexOf(key)];
    const Check* check = checks_ + entry.first;
    for (bool held = true; held; check += held ? 1 : 0) {
      held = check->holds();
      if (made < count && drafted[made] == Check{check->slot, *check->slot}) made++;
    }
    if (check == checks_ + entry.first + entry.count) return;
    key = keyAfter(*check);
  }
  count -= made;
  memmove(drafted, drafted + made, count * sizeof(Check));
  drafted[count] = Check::failing();
  entries_[indexOf(key)] = {key, static_cast<uint16_t>(used_), static_cast<uint16_t>(count), result};
  used_ += count + 1;
}

void StackCache::clear() {
  if (used_ != 0) memset(entries_, 0, sizeof entries_);
  used_ = 0;
}

}  // namespace tidemark
