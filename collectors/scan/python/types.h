// Tells a type from any other memory, and says how its instances are read.
#pragma once
#include "scan/python/object_memory.h"

namespace tidemark::scan {

enum class Shape : uint8_t {
  NoType,
  // These hold no other object.
  Float,
  Integer,
  String,
  Bytes,
  // These are read without the help of their type.
  List,
  Tuple,
  Dict,
  Instance,  // Of a class that has only attributes and __slots__.
  // These are read through tp_traverse, and their words are followed.
  Weak,  // Except those of a weak reference.
  Type,
  Function,
  Code,
  Frame,
  Generator,
  Other,
};

struct TypeFacts {
  Object type;
  Shape shape;
  bool hasMembers;
  bool hasElements;
  bool isTensor;  // PyTorch's.
  bool isArray;   // JAX's.
  bool isMet;     // The walk has come across an instance.

  bool isLeaf() const { return shape <= Shape::Bytes; }
};

class Types {
 public:
  explicit Types(const ObjectMemory& memory) : memory_(memory) { cache_.resize(kCached); }

  // Valid until the next call.
  TM_INLINE TypeFacts& factsOf(Object type) {
    TypeFacts& facts = cache_[mixHash(addressOf(type), 0) >> 32 & (kCached - 1)];
    if (TM_UNLIKELY(facts.type != type)) facts = examine(type);
    return facts;
  }
  // For any address.
  bool isObject(uintptr_t address) {
    return address % kWord == 0 && memory_.isReadable(address, kObjectBytes) && hasReferences(objectAt(address)) &&
           factsOf(typeOf(objectAt(address))).shape != Shape::NoType;
  }

 private:
  static constexpr size_t kCached = 4096;

  bool isType(Object type) const;
  TypeFacts examine(Object type) const;

  const ObjectMemory& memory_;
  Array<TypeFacts> cache_;
};

// Calls visit(name, offset) for each field that holds an object, such as those of __slots__.
template <class Visit>
void forEachMember(Object type, Visit visit) {
  constexpr int kMemberBytes = 40;  // PyMemberDef: its name, kind and offset come first.
  constexpr int kObjectOrNone = 6;
  constexpr int kObjectOrError = 16;
  for (; type != nullptr; type = pointer(type, kTypeBase)) {
    for (Object member = pointer(type, kTypeMembers); member != nullptr && pointer(member, 0) != nullptr;
         member += kMemberBytes) {
      const int kind = field<int>(member, kWord);
      if (kind == kObjectOrNone || kind == kObjectOrError)
        visit(pointer(member, 0), field<ptrdiff_t>(member, 2 * kWord));
    }
  }
}

}  // namespace tidemark::scan
