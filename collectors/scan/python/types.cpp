#include "scan/python/types.h"

#include "core/text_buffer.h"
#include "scan/python/array_buffers.h"
#include "scan/python/torch.h"

namespace tidemark::scan {
namespace {

constexpr struct {
  const char* name;
  Shape shape;
} kBuiltIn[] = {
    {"float", Shape::Float},         {"int", Shape::Integer},         {"str", Shape::String},
    {"bytes", Shape::Bytes},         {"list", Shape::List},           {"tuple", Shape::Tuple},
    {"dict", Shape::Dict},           {"function", Shape::Function},   {"code", Shape::Code},
    {"frame", Shape::Frame},         {"generator", Shape::Generator}, {"async_generator", Shape::Generator},
    {"coroutine", Shape::Generator},
};

bool hasLength(Object methods) { return methods != nullptr && pointer(methods, 0) != nullptr; }

Shape shapeOf(Object type, size_t memberCount) {
  if ((flagsOf(type) & kExtendsType) != 0) return Shape::Type;
  for (Object base = type; base != nullptr; base = pointer(base, kTypeBase)) {
    if ((flagsOf(base) & kIsHeapType) != 0) continue;
    const char* name = pointer(base, kTypeName);
    if (startsWith(name, "weakref") || startsWith(name, "weakproxy") || startsWith(name, "weakcallable"))
      return Shape::Weak;
    for (const auto& known : kBuiltIn) {
      if (base == type && strcmp(name, known.name) == 0) return known.shape;
    }
  }
  const size_t words = memberCount + (field<ptrdiff_t>(type, kTypeDictOffset) > 0 ? 1 : 0) +
                       (field<ptrdiff_t>(type, kTypeWeakListOffset) > 0 ? 1 : 0);
  const bool isPlain =
      field<size_t>(type, kTypeBasicBytes) == kObjectBytes + words * kWord && field<size_t>(type, kTypeItemBytes) == 0;
  return isPlain ? Shape::Instance : Shape::Other;
}

}  // namespace

// Its type is `type`, or has that type, and so on. Only `type` is its own.
bool Types::isType(Object type) const {
  constexpr int kMostMetatypes = 4;
  for (int i = 0; i < kMostMetatypes; i++, type = typeOf(type)) {
    if (addressOf(type) % kWord != 0 || !memory_.isReadable(addressOf(type), kTypeDictOffset + kWord) ||
        !hasReferences(type) || (i > 0 && (flagsOf(type) & kExtendsType) == 0)) {
      return false;
    }
    if (type == typeOf(static_cast<Object>(python.codeType))) return true;
  }
  return false;
}

TypeFacts Types::examine(Object type) const {
  if (!isType(type)) return {type, Shape::NoType, false, false, false, false, false};
  size_t members = 0;
  size_t slots = 0;
  forEachMember(type, [&](const char* name, ptrdiff_t /*offset*/) {
    members++;
    if (strcmp(name, "__dict__") != 0) slots++;
  });
  const bool hasElements = hasLength(pointer(type, kTypeSequence)) || hasLength(pointer(type, kTypeMapping)) ||
                           strcmp(pointer(type, kTypeName), "functools._lru_cache_wrapper") == 0;
  return {type, shapeOf(type, slots), members > 0, hasElements, torch::isTensorType(type), isJaxArrayType(type), false};
}

}  // namespace tidemark::scan
