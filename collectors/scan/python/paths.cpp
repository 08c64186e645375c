#include "scan/python/paths.h"

#include "core/stacks/stack_table.h"
#include "core/text_buffer.h"
#include "scan/python/containers.h"

namespace tidemark::scan {
namespace {

using Form = Segment::Form;

constexpr uint8_t kMaxDepth = 16;
constexpr uint8_t kMaxElementsInARow = 3;
// Variables, and large blocks, are still named when the tree is full.
constexpr size_t kMaxPaths = 1 << 17;
constexpr size_t kMaxHolders = 1 << 15;
constexpr uint64_t kLargeBytes = 64 << 10;
constexpr size_t kLongestName = 100;

// Modules and functions have dotted names, such as `outer.<locals>.inner`.
bool isName(const char* text, bool isQualified) {
  size_t length = 0;
  for (unsigned char letter; (letter = text[length]) != 0 && length < kLongestName; length++) {
    const bool isDigit = letter >= '0' && letter <= '9';
    const bool isLetter = letter == '_' || letter >= 0x80 || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
    if (!isLetter && (isQualified ? !isDigit && strchr(".<>", letter) == nullptr : !isDigit || length == 0))
      return false;
  }
  return length > 0 && length < kLongestName;
}

bool isTorchModule(Object type) {
  const Object ancestors = type != nullptr ? pointer(type, kTypeAncestors) : nullptr;
  for (size_t i = 0; ancestors != nullptr && i < itemCount(ancestors); i++) {
    const Object base = tupleItem(ancestors, i);
    if (strcmp(pointer(base, kTypeName), "Module") == 0 &&
        isText(lookUp(pointer(base, kTypeDict), "__module__"), "torch.nn.modules.module"))
      return true;
  }
  return false;
}

constexpr const char* kModelParts[] = {"_modules", "_parameters", "_buffers"};

// The method of a torch.nn.Module that lists what this attribute has, or null.
const char* methodOfModel(Segment segment, Object ownersType) {
  for (const char* part : kModelParts) {
    if (segment.form == Form::Attribute && isText(segment.name, part) && isTorchModule(ownersType)) return part + 1;
  }
  return nullptr;
}

}  // namespace

const char* textOf(Segment segment, SegmentText& text) {
  const Form form = segment.form;
  if (form == Form::Text) return segment.name;
  if (form < Form::Attribute || form == Form::Temporary)
    return form == Form::Element ? "[]" : form == Form::Temporary ? ": <temporary>" : "";
  SegmentText copy;
  const bool isCString = form == Form::Member || form == Form::OfModel || form == Form::Class;
  const char* name = isCString ? segment.name : copyString(*python.layout, segment.name, copy, sizeof copy);
  if (!isName(name, form >= Form::Frame)) return nullptr;
  const char* before = form <= Form::Member || form == Form::OfModel ? "."
                       : form == Form::Local                         ? ": "
                       : form == Form::Captured                      ? "(): "
                       : form == Form::Frame                         ? " → "
                                                                     : "";
  const bool isCall = form == Form::OfModel || form == Form::Frame || form == Form::Function;
  return TextBuffer(text).add(before).add(name).add(isCall ? "()" : "").text();
}

PathIndex Paths::add(uint64_t key, PathIndex parent, Segment segment, Object ownersType) {
  if (isInModel(parent) && segment.form == Form::Element) return children_[key] = parent;
  if (const char* method = methodOfModel(segment, ownersType)) {
    const PathIndex path = find(isInModel(parent) ? paths_[parent].parent : parent, {Form::OfModel, method}, nullptr);
    return children_[key] = path;
  }
  const uint8_t depth = parent != kNone ? paths_[parent].depth + 1 : 0;
  if (depth > kMaxDepth || (depth > 0 && children_.size() >= kMaxPaths * (depth == 1 ? 2 : 1))) return parent;
  if (SegmentText text; textOf(segment, text) == nullptr) {
    if (depth == 0) return root({Form::Text, "<unnamed>"});
    return find(parent, {segment.form == Form::Local ? Form::Temporary : Form::Element, nullptr}, ownersType);
  }
  const auto type = static_cast<uint16_t>(mixHash(addressOf(ownersType), 0));
  uint8_t elements = 0;
  for (PathIndex at = parent; at != kNone; at = paths_[at].parent) {
    const Path& path = paths_[at];
    if (segment.form == Form::Element) {
      if (path.form != Form::Element) break;
      if (++elements == kMaxElementsInARow) return children_[key] = parent;
    } else if (ownersType != nullptr && path.name == segment.name && path.ownersType == type) {
      return children_[key] = at;
    }
  }
  paths_.add({segment.name, segment.form, depth, type, parent, 0});
  return children_[key] = paths_.size() - 1;
}

HolderIndex Paths::holderOf(PathIndex index, uint64_t bytes) {
  Path& path = paths_[index & ~kSealed];
  if (TM_LIKELY(path.holder != 0)) return path.holder - 1;
  const HolderIndex parent = path.depth > 0 ? holderOf(path.parent, bytes) : 0;
  const size_t most = kMaxHolders * (path.depth == 1 || bytes >= kLargeBytes ? 2 : 1);
  if (path.depth > 0 && (holders_.pythonCount >= most || paths_[path.parent].holder == 0)) return parent;
  HolderNode node{};
  node.kind = HolderKind::Python;
  node.depth = path.depth;
  node.parent = parent;
  node.base = index & ~kSealed;
  holders_.pythonCount++;
  return (path.holder = holders_.add(node) + 1) - 1;
}

PathIndex Paths::rootOf(PathIndex index) const {
  index &= ~kSealed;
  while (paths_[index].depth > 0) index = paths_[index].parent;
  return index;
}

Ref Paths::nameOf(const HolderNode& node) const {
  SegmentText text;
  const Held held(process.tables);
  return held ? internText(textOf({paths_[node.base].form, paths_[node.base].name}, text)) : 0;
}

}  // namespace tidemark::scan
