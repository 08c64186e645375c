// How each kind of object is read.
#include "scan/python/walker.h"

namespace tidemark::scan {
namespace {

using Form = Segment::Form;

constexpr Segment kElement{Form::Element, nullptr};
// Larger objects are left to the Marker.
constexpr size_t kMostFollowedBytes = 2048;
constexpr size_t kAhead = 8;          // How many objects are fetched in advance.
constexpr size_t kMostFetched = 256;  // The same for a dictionary's first entries, all at once.

// 0 unless it has two digits of 30 bits, as an address on the heap has, or one, as in a program that is not a PIE.
uintptr_t valueOf(Object integer) {
  const auto size = field<uint64_t>(integer, kItemCount);
  const uint64_t digits = minorVersion() < 12 ? size : (size & 3) == 0 ? size >> 3 : 0;
  const uintptr_t low = digits == 1 || digits == 2 ? field<uint32_t>(integer, 24) : 0;
  return digits == 2 ? uintptr_t{field<uint32_t>(integer, 28)} << 30 | low : low;
}

}  // namespace

Walker::Walker(Marker& marker, ObjectMemory& memory, Types& types, Paths& paths, GuardedReads& reads)
    : marker_(marker), memory_(memory), types_(types), paths_(paths), reads_(reads), arrays_(marker, paths, reads) {
  queue_.resize(kQueueLength);
}

void Walker::addNamespace(Object dict, PathIndex path, Object ownersType) {
  countObject(dict, path);
  if (!reads_.attempt([&] { readDict(dict, path, ownersType, true); }) || reads_.isOutOfTime())
    readLater(dict, 0, path);
}

void Walker::addIfObject(Object word, PathIndex path, Segment segment) {
  if (types_.isObject(addressOf(word))) visit(word, {path, nullptr, segment});
}

void Walker::addClasses() {
  defersClasses_ = false;
  for (const Object type : classes_) {
    if (reserve(type)) enqueue({type, paths_.root({Form::Class, pointer(type, kTypeName)})});
  }
}

void Walker::drain() {
  while (stack_.size() > 0 || queueStart_ != queueEnd_ || keys_.size() > 0) {
    if (stack_.size() > 0 || queueStart_ != queueEnd_) {
      __builtin_prefetch(queue_[(queueStart_ + kAhead) % kQueueLength].object - kWord);
      expand(stack_.size() > 0 ? stack_.pop() : queue_[queueStart_++ % kQueueLength]);
    } else {
      const Item key = keys_.pop();
      reads_.attempt([&] { visit(key.object, {key.path, nullptr, kElement}); });
    }
  }
  unread_.add({});
}

void Walker::enqueue(Item item) {
  if (TM_LIKELY(queueEnd_ - queueStart_ < kQueueLength)) {
    queue_[queueEnd_++ % kQueueLength] = item;
  } else if (nesting_ < kMaxNesting) {
    nesting_++;
    expand(item);
    nesting_--;
  } else {
    stack_.add(item);
  }
}

// What could not be read exactly is read word by word, so that nothing seems lost for that.
void Walker::expand(Item item) {
  countObject(item.object, item.path);
  bool isWhole = false;
  if (reads_.step()) reads_.attempt([&] { isWhole = readObject(item.object, item.path); });
  if (!isWhole || reads_.isOutOfTime()) readLater(item.object, 0, item.path);
}

bool Walker::isAtHome(Object type) const {
  SegmentText name;
  return module != nullptr &&
         isText(lookUp(pointer(type, kTypeDict), "__module__"), copyString(*python.layout, module, name, sizeof name));
}

void Walker::visit(Object object, const Edge& edge) {
  if (object == nullptr) return;
  const Shape shape = types_.factsOf(typeOf(object)).shape;
  if (TM_UNLIKELY(shape == Shape::NoType || !hasReferences(object))) return;
  if (shape <= Shape::Bytes) return visitLeaf(object, shape, edge);
  const uintptr_t key = memory_.keyOf(object);
  if (memory_.isMarked(key)) return;
  if (shape == Shape::Type && defersClasses_ && !isAtHome(object)) {
    if (!exchange(types_.factsOf(object).isMet, true)) classes_.add(object);
    return;
  }
  const PathIndex path =
      shape == Shape::Code ? paths_.child(edge.path, {Form::Sealed, nullptr}, nullptr) : pathOf(edge);
  memory_.mark(key);
  // A model is walked at once, or its deeper parameters would go to its optimizer.
  paths_.isInModel(path) ? stack_.add({object, path}) : enqueue({object, path});
}

void Walker::visitLeaf(Object object, Shape shape, const Edge& edge) {
  const AddressRange own = claim(addressOf(object), edge);
  if (shape == Shape::Integer) {
    const uintptr_t value = own.bytes != 0 ? valueOf(object) : 0;
    if (marker_.isUnreached(value)) hints_.add({objectAt(value), pathOf(edge)});
  } else if (shape == Shape::String) {
    // Its other encodings, and the characters of one that is not compact.
    const auto state = field<uint8_t>(object, kStringState);
    const PythonLayout& layout = *python.layout;
    const int end = (state & 0x20) == 0   ? layout.wideText + kWord
                    : (state & 0x40) != 0 ? layout.asciiText
                                          : layout.wideText;
    for (int offset = kStringState + kWord; offset < end; offset += kWord) {
      if (const auto word = field<uintptr_t>(object, offset); memory_.isReadable(word, 1)) claim(word, edge);
    }
  } else if (shape == Shape::Bytes && own.bytes != 0) {
    // A packed structure may hold pointers.
    constexpr size_t kContents = 32;
    const size_t end = kContents + itemCount(object);
    if (end > kMostFollowedBytes) return readLater(object, kContents, pathOf(edge));
    for (size_t offset = kContents; offset + kWord <= end; offset += kWord) {
      const auto word = field<uintptr_t>(object, offset);
      if (marker_.isUnreached(word)) hints_.add({objectAt(word), pathOf(edge)});
    }
  }
}

void Walker::visitNamespace(Object dict, const Edge& edge) {
  if (dict == nullptr || types_.factsOf(typeOf(dict)).shape != Shape::Dict) return visit(dict, edge);
  if (reserve(dict)) addNamespace(dict, pathOf(edge), edge.type);
}

void Walker::readItems(Object items, size_t count, const Edge& edge) {
  for (size_t i = 0; i < lesser(count, kAhead); i++) __builtin_prefetch(pointer(items, i * kWord));
  for (size_t i = 0; i < count && reads_.step(); i++) {
    if (i + kAhead < count) __builtin_prefetch(pointer(items, (i + kAhead) * kWord));
    visit(pointer(items, i * kWord), edge);
  }
}

// A container's storage is claimed last, so that the Marker finds it if this ends early.
void Walker::readDict(Object dict, PathIndex path, Object ownersType, bool isNamespace) {
  const Object values = pointer(dict, kDictValues);
  const Edge own{path, nullptr, {}};
  const Edge element{path, nullptr, kElement};
  size_t unfetched = kMostFetched;
  forEachEntry(dict, [&](Object key, Object value) {
    __builtin_prefetch(key);
    __builtin_prefetch(value);
    return --unfetched > 0;
  });
  forEachEntry(dict, [&](Object key, Object value) {
    visit(value, isNamespace ? Edge{path, ownersType, attributeNamed(key)} : element);
    if (values != nullptr) return reads_.step();
    const bool isPutOff = keys_.size() < kQueueLength && types_.factsOf(typeOf(key)).shape >= Shape::Instance;
    isPutOff ? keys_.add({key, path}) : visit(key, isNamespace ? own : element);
    return reads_.step();
  });
  if (reads_.isOutOfTime()) return;
  if (values == nullptr) return void(claim(field<uintptr_t>(dict, kDictKeys), own));
  followWord(field<uintptr_t>(dict, kDictKeys), path);
  if (minorVersion() < 13 || !field<bool>(values, kValuesAreInline)) claim(addressOf(values), own);
}

// tp_traverse knows which of a frame's words are valid, but not their names.
Walker::Edge Walker::edgeInFrame(Object object, Shape shape, PathIndex path, Object child) {
  const Edge unnamed{path, typeOf(object), {}};
  const int inGenerator = interpreter.layout.generatorFrame;
  if (shape == Shape::Generator && inGenerator < 0) return unnamed;
  const Object frame = shape == Shape::Generator ? object + inGenerator : frameOfObject(object);
  const Object code = codeOfFrame(frame);
  if (code == nullptr) return unnamed;
  // Before 3.11, a generator's frame is an object of its own.
  const bool isOfGenerator = inGenerator < 0 && pointer(frame, interpreter.layout.frameGenerator) != nullptr;
  const LocalNames names(code);
  for (size_t i = 0, count = names.size(); i < count; i++) {
    if (localOfFrame(frame, i) != child) continue;
    if (shape == Shape::Generator || isOfGenerator) return {path, unnamed.type, {Form::Captured, names[i]}};
    const Segment function{Form::Frame, pointer(code, python.layout->codeName)};
    return {paths_.child(path, function, unnamed.type), unnamed.type, {Form::Local, names[i]}};
  }
  return unnamed;
}

bool Walker::readObject(Object object, PathIndex path) {
  const Object type = typeOf(object);
  const TypeFacts facts = types_.factsOf(type);
  const Shape shape = facts.shape;
  const uint64_t flags = flagsOf(type);
  const Edge own{path, type, {}};
  const Edge element{path, type, kElement};
  if (!facts.isMet) visit(type, own), types_.factsOf(type).isMet = true;
  if (shape >= Shape::Instance) {
    const auto [dict, values] = attributesOf(object);
    visitNamespace(dict, own);
    forEachNamedField(object, facts, values, [&](Object child, Segment segment) {
      visit(child, {path, type, segment});
    });
    if (values != nullptr && minorVersion() < 13) claim(addressOf(values) - 1, own);
    if (shape == Shape::Function)
      visitNamespace(pointer(object, interpreter.layout.functionGlobals), {path, type, {Form::Member, "__globals__"}});
  }
  if ((flags & kExtendsDict) != 0) readDict(object, path, type, false);
  if ((flags & kExtendsTuple) != 0) readItems(object + interpreter.layout.tupleItems, itemCount(object), element);
  if ((flags & kExtendsList) != 0) {
    readItems(pointer(object, kListItems), itemCount(object), element);
    if (!reads_.isOutOfTime()) claim(field<uintptr_t>(object, kListItems), own);
  }
  if (shape <= Shape::Instance) return true;
  if (facts.isTensor && marker_.pools.unreachedCount() > 0) readTensor(object, path);

  const bool isFrame = shape == Shape::Frame || shape == Shape::Generator;
  // The type of a list or a dictionary would only show its elements again.
  const bool isWhole = (flags & (kExtendsDict | kExtendsList)) != 0 || reads_.traverse(object, [&](Object child) {
    visit(child, isFrame ? edgeInFrame(object, shape, path, child) : facts.hasElements ? element : own);
  });
  // A frame's other words are old, or lead to its caller.
  if (shape == Shape::Weak || (isFrame && isWhole && isTracked(object))) return isWhole;
  const size_t fixedBytes = lesser(field<size_t>(type, kTypeBasicBytes), kMostFollowedBytes);
  if (facts.isArray && marker_.pools.soughtCount() > 0) {
    arrays_.add(extentOf(object), path);
    // Its words lead to other arrays too, which must keep their own names.
    return readLater(object, kObjectBytes, path), isWhole;
  }
  followWords(object, kObjectBytes, fixedBytes, path);
  if (shape != Shape::Code && (flags & kExtendsTuple) == 0) readLater(object, fixedBytes, path);
  return isWhole;
}

// These find what tp_traverse leaves out, and all that a type without one holds, such as the base of a NumPy view.
void Walker::followWords(Object object, size_t from, size_t to, PathIndex path) {
  const auto weakList = field<size_t>(typeOf(object), kTypeWeakListOffset);
  // A static type is shorter than the others.
  const bool isStaticType = (flagsOf(typeOf(object)) & kExtendsType) != 0 && (flagsOf(object) & kIsHeapType) == 0;
  if (isStaticType) return;
  for (size_t offset = from; offset + kWord <= to; offset += kWord) __builtin_prefetch(pointer(object, offset));
  for (size_t offset = from; offset + kWord <= to; offset += kWord) {
    const auto word = field<uintptr_t>(object, offset);
    if (marker_.pools.isOwnedAt(addressOf(object) + offset, {addressOf(object), to})) {
      marker_.pools.claim(word, marker_.holders, paths_.holderOf(path, UINT64_MAX));
    } else if (offset != weakList) {
      followWord(word, path);
    }
  }
}

void Walker::followWord(uintptr_t word, PathIndex path) {
  if (word < BlockIndex::kPageBytes) return;
  const Edge edge{path, nullptr, {}};
  if (types_.isObject(word) && extentOf(objectAt(word)).bytes != 0) return visit(objectAt(word), edge);
  // Padding may hold half of an old pointer, which then leads into the middle of anything.
  const ObjectMemory::Slot slot = memory_.slotAt(word);
  if (slot.bytes != 0 && memory_.isMarked(slot.start)) return;
  BlockIndex& index = marker_.heap.findUnreached(word) ? marker_.heap : marker_.mapped;
  const Block block = slot.bytes == 0 ? index.findUnreached(word) : Block{};
  if (slot.bytes == 0 && !block) return void(claimIn(marker_.custom, word, edge));
  if (slot.bytes != 0 ? word != slot.start : word - block.start > Marker::kMostPadding)
    return hints_.add({objectAt(word), path});
  unread_.add({block && &index == &marker_.mapped ? claimIn(index, word, edge) : claim(word, edge), path});
}

}  // namespace tidemark::scan
