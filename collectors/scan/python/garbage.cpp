#include "scan/python/garbage.h"

#include <initializer_list>

#include "core/text_buffer.h"

namespace tidemark::scan {
namespace {

constexpr size_t kMaxCandidates = 1 << 21;
constexpr size_t kMaxKinds = 256;
constexpr size_t kNamedTypes = 4;

bool isOfClass(Object object) { return (flagsOf(typeOf(object)) & kIsHeapType) != 0; }

}  // namespace

// Returns whether they are all listed. What is garbage among some of them is garbage all the same.
bool Garbage::listCandidates() {
  for (Object state = interpreter.first(); state != nullptr; state = interpreter.next(state)) {
    for (const int offset : {0, kGenerationBytes, 2 * kGenerationBytes, interpreter.layout.gcFrozenList}) {
      const Object head = state + interpreter.youngestList + offset;
      for (Object link = nextLink(head); link != head; link = nextLink(link)) {
        if (!reads_.step() || candidates_.size() == kMaxCandidates) return false;
        const Object object = link + kGcLinkBytes;
        if (!memory_.isMarked(memory_.keyOf(object))) candidates_[addressOf(object)];
      }
    }
  }
  return true;
}

// Returns false if some that are held may have been missed.
bool Garbage::markHeld() {
  const auto forEachChild = [&](Object object, auto visit) {
    bool isWhole = false;
    reads_.attempt([&] {
      isWhole = reads_.traverse(object, [&](Object child) {
        if (Candidate* candidate = candidates_.get(addressOf(child))) visit(child, *candidate);
      });
    });
    return isWhole;
  };
  bool isWhole = true;
  for (const auto& entry : candidates_) {
    const Object object = objectAt(entry.key);
    isWhole &= forEachChild(object, [&](Object /*child*/, Candidate& candidate) {
      candidate.references++;
      candidate.referrer = object;
    });
  }
  const auto hold = [&](Object object, Candidate& candidate) {
    if (candidate.state != State::Held) stack_.add(object);
    candidate.state = State::Held;
  };
  for (auto& [address, candidate] : candidates_) {
    if (candidate.references == 0 || candidate.references != referenceCount(objectAt(address)))
      hold(objectAt(address), candidate);
    while (stack_.size() > 0) isWhole &= forEachChild(stack_.pop(), hold);
  }
  return isWhole;
}

bool Garbage::find() {
  bool isComplete = false;
  bool isSound = false;
  reads_.attempt([&] {
    for (Object state = interpreter.first(); state != nullptr; state = interpreter.next(state)) {
      if (interpreter.isCollecting(state)) return;
    }
    isComplete = listCandidates();
    isSound = markHeld() && !reads_.isOutOfTime();
  });
  for (auto& [address, candidate] : candidates_) {
    if (!isSound) candidate.state = State::Held;
    if (candidate.state == State::Unproved) memory_.mark(memory_.keyOf(objectAt(address)));
  }
  memory_.ignoresGcLinks = isSound && isComplete;
  return isSound;
}

// An instance of a class makes the best name. Of several, any run must choose the same class.
Object Garbage::firstOfCycle(Object member) {
  const auto nameOf = [](Object object) { return pointer(typeOf(object), kTypeName); };
  Object first = member;
  for (Object at = member; (at = candidates_[addressOf(at)].referrer) != member;) {
    if (isOfClass(at) != isOfClass(first) ? isOfClass(at) : strcmp(nameOf(at), nameOf(first)) < 0) first = at;
  }
  return first;
}

Segment Garbage::nameOfReference(Object owner, Object child) {
  Segment found{};
  const TypeFacts facts = types_.factsOf(typeOf(owner));
  if (facts.shape < Shape::Instance || facts.shape == Shape::Type) return found;
  const auto [dict, values] = attributesOf(owner);
  const auto compare = [&](Object value, Segment segment) { found = value == child ? segment : found; };
  forEachNamedField(owner, facts, values, compare);
  if (dict != nullptr)
    forEachEntry(dict, [&](Object key, Object value) { return compare(value, attributeNamed(key)), true; });
  return found;
}

PathIndex Garbage::rootOfCycle(Object first) {
  // Referrers lead backwards, so the stack gives the cycle in its order.
  stack_.resize(0);
  for (Object at = first; stack_.size() == 0 || at != first;) stack_.add(at = candidates_[addressOf(at)].referrer);
  Kind kind{};
  TextBuffer cycle(kind.cycle);
  Object named[kNamedTypes] = {};
  for (size_t count = 0; stack_.size() > 0 && count < kNamedTypes;) {
    const Object member = stack_.pop();
    const Object type = typeOf(member);
    const bool hasDict = types_.factsOf(type).shape >= Shape::Instance;
    if (hasDict && stack_.size() > 0 && attributesOf(member).dict == stack_.end()[-1]) stack_.pop();
    bool isNew = true;
    for (const Object known : named) isNew &= known != type;
    if (!isNew) continue;
    SegmentText text;
    const char* name = textOf({Segment::Form::Class, pointer(type, kTypeName)}, text);
    cycle.add(count > 0 ? " → " : "").add(name != nullptr ? name : "<unnamed>");
    name = textOf(nameOfReference(member, stack_.size() > 0 ? stack_.end()[-1] : first), text);
    cycle.add(name != nullptr ? name : "");
    named[count++] = type;
  }
  if (kinds_.size() >= kMaxKinds - 1) TextBuffer(kind.cycle).add("other types");
  for (const Kind& known : kinds_) {
    if (strcmp(known.cycle, kind.cycle) == 0) return known.root;
  }
  TextBuffer(kind.name).add("<garbage: ").add(kind.cycle).add(">");
  kinds_.add(kind);
  return kinds_.end()[-1].root = paths_.root({Segment::Form::Text, kinds_.end()[-1].name});
}

// Every referrer of garbage is garbage, so following referrers leads to a cycle.
void Garbage::addTo(Walker& walker) {
  kinds_.resize(kMaxKinds);  // The paths point into it, so it must not move.
  kinds_.resize(0);
  // What native code holds is marked for the time of this walk, since garbage may point to it too.
  for (auto& [address, candidate] : candidates_) {
    const uintptr_t key = memory_.keyOf(objectAt(address));
    if (candidate.state != State::Held)
      memory_.unmark(key);
    else if (memory_.mark(key))
      candidate.state = State::HeldAndFenced;
  }
  constexpr uint32_t kOnTrail = UINT32_MAX;
  for (const auto& [address, start] : candidates_) {
    if (start.state != State::Unproved) continue;
    Object at = objectAt(address);
    for (Candidate* on; (on = &candidates_[addressOf(at)])->state == State::Unproved && on->references != kOnTrail;) {
      on->references = kOnTrail;
      at = on->referrer;
    }
    if (candidates_[addressOf(at)].state == State::Unproved) {
      reads_.attempt([&] {
        const Object first = firstOfCycle(at);
        const PathIndex root = reads_.step() ? rootOfCycle(first) : paths_.root({Segment::Form::Text, "<garbage>"});
        if (walker.reserve(first)) walker.addReserved(first, root);
      });
    }
    for (Candidate* on = &candidates_[address]; on->state == State::Unproved;
         on = &candidates_[addressOf(on->referrer)])
      on->state = State::Traced;
  }
  walker.drain();
  for (const auto& [address, candidate] : candidates_) {
    if (candidate.state == State::HeldAndFenced) memory_.unmark(memory_.keyOf(objectAt(address)));
  }
}

const char* Garbage::cycleOf(PathIndex root) const {
  for (const Kind& kind : kinds_) {
    if (kind.root == root) return kind.cycle;
  }
  return nullptr;
}

}  // namespace tidemark::scan
