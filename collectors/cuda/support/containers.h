// Containers of plain values, since the C++ runtime is not available. Zeroed memory is an empty one. When the host's
// memory runs out they drop what they were given: the program must go on.
#pragma once
#include <stdlib.h>

#include "cuda/support/hash.h"

namespace tidemark::cuda {

template <class T>
T* allocateZeroed(size_t count = 1) {
  return static_cast<T*>(calloc(count, sizeof(T)));  // NOLINT(bugprone-sizeof-expression): T may be a pointer
}

template <class T>
class Vector {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  T& operator[](size_t index) const { return items_[index]; }
  T& back() const { return items_[size_ - 1]; }

  bool push(const T& item) { return insert(size_, item); }

  bool insert(size_t index, const T& item) {
    if (size_ == capacity_) {
      const size_t capacity = greater<size_t>(8, capacity_ * 2);
      void* grown = realloc(items_, capacity * kItemBytes);
      if (grown == nullptr) return false;
      items_ = static_cast<T*>(grown);
      capacity_ = capacity;
    }
    if (index < size_) memmove(items_ + index + 1, items_ + index, (size_ - index) * kItemBytes);
    items_[index] = item;
    size_++;
    return true;
  }

  void erase(size_t index) { memmove(items_ + index, items_ + index + 1, (--size_ - index) * kItemBytes); }
  void clear() { size_ = 0; }

  void release() {
    free(items_);
    *this = {};
  }

  // The number of leading items that are `before`.
  template <class Test>
  size_t partitionPoint(Test before) const {
    size_t low = 0;
    for (size_t high = size_; low < high;) {
      const size_t middle = (low + high) / 2;
      if (before(items_[middle])) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  static constexpr size_t kItemBytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer

  T* items_;
  size_t size_;
  size_t capacity_;
};

// A hash table with linear probing. Keys are compared as bytes, so they must have no padding.
template <class Key, class Value>
class Map {
  static_assert(__has_unique_object_representations(Key));

 public:
  size_t size() const { return size_; }

  // Valid until the next change.
  Value* find(const Key& key) const {
    if (size_ == 0) return nullptr;
    Slot& slot = slots_[position(key)];
    return slot.used ? &slot.value : nullptr;
  }

  // A zeroed value if there is none.
  Value get(const Key& key) const {
    const Value* value = find(key);
    return value != nullptr ? *value : Value{};
  }

  void set(const Key& key, const Value& value) {
    if (size_ * 2 >= capacity_ && !grow()) return;
    Slot& slot = slots_[position(key)];
    size_ += !slot.used;
    slot = {key, value, true};
  }

  void erase(const Key& key) {
    if (find(key) == nullptr) return;
    size_t hole = position(key);
    for (size_t next = wrap(hole + 1); slots_[next].used; next = wrap(next + 1)) {
      if (wrap(next - home(slots_[next].key)) < wrap(next - hole)) continue;
      slots_[hole] = slots_[next];
      hole = next;
    }
    slots_[hole].used = false;
    size_--;
  }

  template <class Visit>
  void forEach(Visit visit) const {
    for (size_t i = 0; i < capacity_; i++) {
      if (slots_[i].used) visit(slots_[i].key, slots_[i].value);
    }
  }

  void release() {
    free(slots_);
    *this = {};
  }

 private:
  struct Slot {
    Key key;
    Value value;
    bool used;
  };
  static constexpr size_t kKeyBytes = sizeof(Key);  // NOLINT(bugprone-sizeof-expression): Key may be a pointer

  size_t wrap(size_t index) const { return index & (capacity_ - 1); }
  size_t home(const Key& key) const { return wrap(hashBytes(&key, kKeyBytes)); }

  size_t position(const Key& key) const {
    size_t index = home(key);
    while (slots_[index].used && memcmp(&slots_[index].key, &key, kKeyBytes) != 0) index = wrap(index + 1);
    return index;
  }

  bool grow() {
    Map grown{};
    grown.capacity_ = greater<size_t>(16, capacity_ * 2);
    grown.slots_ = allocateZeroed<Slot>(grown.capacity_);
    if (grown.slots_ == nullptr) return false;
    forEach([&](const Key& key, const Value& value) { grown.slots_[grown.position(key)] = {key, value, true}; });
    grown.size_ = size_;
    free(slots_);
    *this = grown;
    return true;
  }

  Slot* slots_;
  size_t size_;
  size_t capacity_;
};

// A map of recently used keys. A key is forgotten after between kKeys and 2 * kKeys others were set or found.
template <class Key, class Value>
class RecentMap {
 public:
  static constexpr size_t kKeys = size_t{1} << 17;

  void set(const Key& key, const Value& value) {
    if (young_.size() == kKeys) {
      old_.release();
      old_ = young_;
      young_ = {};
    }
    young_.set(key, value);
  }

  bool find(const Key& key, Value& value) {
    const Value* young = young_.find(key);
    const Value* found = young != nullptr ? young : old_.find(key);
    if (found == nullptr) return false;
    value = *found;
    if (young == nullptr) set(key, value);
    return true;
  }

 private:
  Map<Key, Value> young_;
  Map<Key, Value> old_;
};

}  // namespace tidemark::cuda
