// The tree of Python's names. Most paths lead to no heap block, so a path becomes a holder only when one is counted.
#pragma once
#include "scan/holders.h"
#include "scan/python/layout.h"

namespace tidemark::scan {

// One step of a path.
struct Segment {
  enum class Form : uint8_t {
    None,       // The path stays as it is.
    Sealed,     // It stays so for all that follows.
    Element,    // []
    Attribute,  // .name
    Member,     // The same, from a C string.
    Local,      // : name
    Captured,   // (): name, in a closure or a generator.
    OfModel,    // .name(), from a C string: a method of torch.nn.Module that lists these at any depth.
    Frame,      //  → name(), for one that has ended.
    Temporary,  // : <temporary>
    // Roots:
    Module,    // name
    Function,  // name()
    Class,     // name, from a C string.
    Text,      // A C string of ours.
  };

  Form form;
  const char* name;  // A Python string, unless said otherwise.
};

using PathIndex = uint32_t;

class Paths {
 public:
  explicit Paths(Holders& holders) : holders_(holders) { paths_.add({}); }

  static constexpr PathIndex kNone = 0;

  PathIndex root(Segment segment) { return find(kNone, segment, nullptr); }
  // A step that the same attribute of the same type has taken before leads back there, so that recursion folds.
  TM_INLINE PathIndex child(PathIndex parent, Segment segment, Object ownersType) {
    if (segment.form == Segment::Form::None || (parent & kSealed) != 0) return parent;
    return segment.form == Segment::Form::Sealed ? parent | kSealed : find(parent, segment, ownersType);
  }

  TM_INLINE bool isInModel(PathIndex index) const { return paths_[index & ~kSealed].form == Segment::Form::OfModel; }

  // Once there are very many holders, only a large block gets a new one.
  HolderIndex holderOf(PathIndex index, uint64_t bytes);
  // Roots are numbered in the order in which they were made.
  PathIndex rootOf(PathIndex index) const;
  PathIndex rootOf(const HolderNode& node) const { return rootOf(node.kind == HolderKind::Python ? node.base : kNone); }
  // The Text record of a holder's segment.
  Ref nameOf(const HolderNode& node) const;

 private:
  static constexpr PathIndex kSealed = PathIndex{1} << 31;

  struct Path {
    const char* name;
    Segment::Form form;
    uint8_t depth;
    uint16_t ownersType;  // A hash of it.
    PathIndex parent;
    HolderIndex holder;  // Plus 1.
  };

  TM_INLINE PathIndex find(PathIndex parent, Segment segment, Object ownersType) {
    const uint64_t key = hashPair(uint64_t{parent} << 8 | static_cast<uint8_t>(segment.form), addressOf(segment.name));
    const PathIndex* known = children_.get(key | 1);
    return TM_LIKELY(known != nullptr) ? *known : add(key | 1, parent, segment, ownersType);
  }
  PathIndex add(uint64_t key, PathIndex parent, Segment segment, Object ownersType);

  Holders& holders_;
  Array<Path> paths_;
  SumTable<PathIndex> children_;
};

// The segment as it is shown. Returns null if its name is no identifier, and so may be data.
using SegmentText = char[128];
const char* textOf(Segment segment, SegmentText& text);

}  // namespace tidemark::scan
