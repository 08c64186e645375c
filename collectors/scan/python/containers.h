// Reads CPython's dictionaries, tuples, strings and frames in place.
#pragma once
#include "scan/python/interpreter.h"

namespace tidemark::scan {

TM_INLINE int minorVersion() { return interpreter.layout.minorVersion; }

TM_INLINE Object tupleItem(Object tuple, size_t index) {
  return pointer(tuple, interpreter.layout.tupleItems + index * kWord);
}

// For an ASCII `text`.
inline bool isText(Object string, const char* text) {
  return isLive(string, python.stringType) && field<size_t>(string, kStringLength) == strlen(text) &&
         strcmp(string + python.layout->asciiText, text) == 0;
}

// The names in a program's code are interned, and the strings that it reads are not. The interpreter's own names are
// static, with a count that cannot reach 0.
TM_INLINE bool isInterned(Object string) {
  return typeOf(string) == python.stringType &&
         ((field<uint8_t>(string, kStringState) & 3) != 0 || referenceCount(string) > 1 << 29);
}

// Calls visit(key, value) until it returns false. With `values`, the keys are shared and the values are there.
template <class Visit>
TM_INLINE void forEachEntry(Object keys, Object values, size_t capacity, Visit visit) {
  size_t count = 0;
  Object key = nullptr;
  size_t step = 3 * kWord;
  if (minorVersion() >= 11) {
    const bool hasHashes = field<uint8_t>(keys, 10) == 0;
    count = field<size_t>(keys, 24);
    key = keys + 32 + (size_t{1} << (field<uint8_t>(keys, 9) & 63)) + (hasHashes ? kWord : 0);
    step = (hasHashes ? 3 : 2) * kWord;
  } else {
    const auto size = field<size_t>(keys, 8);
    count = field<size_t>(keys, 32);
    key = keys + 40 + size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : size <= 0xffffffff ? 4 : 8) + kWord;
  }
  for (size_t i = 0; i < lesser(count, capacity); i++, key += step) {
    const Object value = values != nullptr ? pointer(values, i * kWord) : pointer(key, kWord);
    if (value != nullptr && !visit(pointer(key, 0), value)) return;
  }
}

// Since 3.13, four bytes come before the values: their capacity, their count, whether they lie inside an instance, and
// whether they are valid.
inline constexpr int kValuesAreInline = 2;
inline constexpr int kValuesAreValid = 3;

template <class Visit>
TM_INLINE void forEachSharedEntry(Object keys, Object values, Visit visit) {
  const bool hasHeader = values != nullptr && minorVersion() >= 13;
  forEachEntry(keys, hasHeader ? values + kWord : values, hasHeader ? field<uint8_t>(values, 0) : SIZE_MAX, visit);
}

template <class Visit>
TM_INLINE void forEachEntry(Object dict, Visit visit) {
  forEachSharedEntry(pointer(dict, kDictKeys), pointer(dict, kDictValues), visit);
}

// Null if there is no such entry, or no `dict`.
inline Object lookUp(Object dict, const char* name) {
  Object found = nullptr;
  if (dict == nullptr || (flagsOf(typeOf(dict)) & kExtendsDict) == 0) return nullptr;
  forEachEntry(dict,
               [&](Object key, Object value) { return (found = isText(key, name) ? value : nullptr) == nullptr; });
  return found;
}

// Null for any other object. sys.modules may hold anything.
inline Object dictOfModule(Object module) {
  for (Object type = module != nullptr ? typeOf(module) : nullptr; type != nullptr; type = pointer(type, kTypeBase)) {
    if (strcmp(pointer(type, kTypeName), "module") == 0) return pointer(module, kObjectBytes);
  }
  return nullptr;
}

// The names of a function's variables, in the order in which its frames keep them. The free variables are last.
class LocalNames {
 public:
  explicit LocalNames(Object code) {
    const int first = interpreter.layout.codeLocalNames;
    tuples_[0] = pointer(code, first);
    if (minorVersion() >= 11) return;
    tuples_[1] = pointer(code, first + 2 * kWord);
    tuples_[2] = pointer(code, first + kWord);
  }

  size_t size() const {
    size_t count = 0;
    for (const Object tuple : tuples_) count += tuple != nullptr ? itemCount(tuple) : 0;
    return count;
  }
  Object operator[](size_t index) const {
    for (const Object tuple : tuples_) {
      const size_t count = tuple != nullptr ? itemCount(tuple) : 0;
      if (index < count) return tupleItem(tuple, index);
      index -= count;
    }
    return nullptr;
  }

 private:
  Object tuples_[3] = {};
};

// Since 3.11, a frame's object only points to it.
inline Object frameOfObject(Object object) {
  return interpreter.layout.frameObjectFrame >= 0 ? pointer(object, interpreter.layout.frameObjectFrame) : object;
}

// Null for a frame that has none.
inline Object codeOfFrame(Object frame) {
  const Object code = untagged(pointer(frame, python.layout->frameCode));
  return isLive(code, python.codeType) ? code : nullptr;
}

// The values that the frame is working on follow its variables. Since 3.14, one of those may be a tagged integer.
inline Object localOfFrame(Object frame, size_t index) {
  const Object reference = pointer(frame, interpreter.layout.frameLocals + index * kWord);
  return (addressOf(reference) & 2) == 0 ? untagged(reference) : nullptr;
}

}  // namespace tidemark::scan
