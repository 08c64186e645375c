// The references of an object that have a name: its attributes, its __slots__ and the variables of its closure.
#pragma once
#include "scan/python/containers.h"
#include "scan/python/paths.h"
#include "scan/python/types.h"

namespace tidemark::scan {

// An instance keeps its attributes in a dictionary, or as values alone, whose keys are in its type.
struct Attributes {
  Object dict;
  Object values;
};

TM_INLINE Attributes attributesOf(Object object) {
  constexpr int kManagedDict = -3 * kWord;
  const Object type = typeOf(object);
  const auto basicBytes = field<ptrdiff_t>(type, kTypeBasicBytes);
  if (minorVersion() >= 11 && (flagsOf(type) & kHasManagedDict) != 0) {
    const Object dict = pointer(object, kManagedDict);
    if (minorVersion() == 11) return {dict, pointer(object, kManagedDict - kWord)};
    if (minorVersion() == 12)
      return (addressOf(dict) & 1) != 0 ? Attributes{nullptr, dict + 1} : Attributes{dict, nullptr};
    const bool isInline = (flagsOf(type) & kHasInlineValues) != 0 && field<bool>(object, basicBytes + kValuesAreValid);
    return {dict, isInline ? object + basicBytes : nullptr};
  }
  auto offset = field<ptrdiff_t>(type, kTypeDictOffset);
  if (offset < 0) {  // From the end of the items.
    const auto items = field<ptrdiff_t>(object, kItemCount);
    offset += roundUp(basicBytes + greater(items, -items) * field<ptrdiff_t>(type, kTypeItemBytes), kWord);
  }
  return {offset != 0 ? pointer(object, offset) : nullptr, nullptr};
}

TM_INLINE Segment attributeNamed(Object key) {
  return isInterned(key) ? Segment{Segment::Form::Attribute, key} : Segment{Segment::Form::Element, nullptr};
}

// Calls visit(child, segment) for all but those in the object's dictionary.
template <class Visit>
TM_INLINE void forEachNamedField(Object object, TypeFacts facts, Object values, Visit visit) {
  const ObjectLayout& layout = interpreter.layout;
  if (values != nullptr) {
    forEachSharedEntry(pointer(facts.type, layout.typeSharedKeys), values,
                       [&](Object key, Object value) { return visit(value, attributeNamed(key)), true; });
  }
  if (facts.shape == Shape::Function) {
    visit(pointer(object, layout.functionDefaults), {Segment::Form::Member, "__defaults__"});
    visit(pointer(object, layout.functionDefaults + kWord), {Segment::Form::Member, "__kwdefaults__"});
    const Object cells = pointer(object, layout.functionDefaults + 2 * kWord);
    if (cells == nullptr) return;
    const LocalNames names(pointer(object, layout.functionCode));
    for (size_t i = 0, count = itemCount(cells); i < count && count <= names.size(); i++)
      visit(tupleItem(cells, i), {Segment::Form::Captured, names[names.size() - count + i]});
  } else if (facts.hasMembers && facts.shape != Shape::Code && facts.shape != Shape::Generator) {
    forEachMember(facts.type, [&](const char* name, ptrdiff_t offset) {
      visit(pointer(object, offset), {Segment::Form::Member, name});
    });
  }
}

}  // namespace tidemark::scan
