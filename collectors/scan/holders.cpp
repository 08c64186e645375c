#include "scan/holders.h"

#include "core/loader/modules.h"

namespace tidemark::scan {
namespace {

constexpr size_t kMaxNodes = 1 << 15;
constexpr uint8_t kMaxDepth = 8;
// So many pointers get a node each. Later ones are joined in ever larger groups, and so are those of a long run.
constexpr uint32_t kSingleVariables = 4096;
constexpr uint32_t kSingleFields = 48;
constexpr uint32_t kRunPerGroup = 32;
constexpr uint32_t kOthersPerGroup = 8;
// A node is written if it holds this fraction of all, or this many bytes. An array's elements are summed only once
// named.
struct Smallest {
  uint64_t fraction;
  uint64_t bytes;
};
constexpr Smallest kVariable{1 << 16, 256};
constexpr Smallest kField{1 << 10, 1 << 20};

Ref moduleRef(const void* inside) {
  bool isNew = false;
  const Held held(process.tables);
  const Module* module = held && inside != nullptr ? moduleAt(reinterpret_cast<uintptr_t>(inside), isNew) : nullptr;
  return module != nullptr ? module->ref : 0;
}

}  // namespace

HolderIndex Holders::childOf(HolderIndex index, uintptr_t slot, const Block& block) {
  HolderNode& parent = nodes_[index];
  const Ref tally = block.tally();
  // The nodes of a list or a tree gather at its first.
  if (tally == parent.tally) return parent.hasFields = false, index;
  if (tally == parent.runTallies[0] || tally == parent.runTallies[1]) {
    parent.runLength++;
  } else {
    parent.runTallies[parent.otherPointers++ % 2] = tally;
    parent.runLength = 0;
  }
  const uint32_t singles = parent.depth == 0 ? kSingleVariables : kSingleFields;
  const uint32_t beyond = parent.otherPointers - lesser(parent.otherPointers, singles);
  const uint64_t offset = slot - parent.base;
  if (parent.lastChild != 0 && parent.groupSize < greater(parent.runLength / kRunPerGroup, beyond / kOthersPerGroup)) {
    parent.groupSize++;
    nodes_[parent.lastChild].lastOffset = offset;
    nodes_[parent.lastChild].hasFields = false;
    return parent.lastChild;
  }
  // Variables are named even when the tree is full.
  if (nodes_.size() - pythonCount >= kMaxNodes * (parent.depth == 0 ? 4 : 1)) return index;
  parent.lastChild = nodes_.size();
  parent.groupSize = 1;
  HolderNode child{};
  child.kind = HolderKind::Pointer;
  child.depth = parent.depth + 1;
  child.hasFields = child.depth < kMaxDepth;
  child.parent = index;
  child.base = *reinterpret_cast<const uintptr_t*>(slot);
  child.firstOffset = child.lastOffset = offset;
  child.tally = tally;
  return add(child);
}

void Holders::write(Ref scan) {
  uint64_t total = 0;
  for (size_t i = nodes_.size(); i-- > 0;)
    (nodes_[i].depth > 0 ? nodes_[nodes_[i].parent].bytes : total) += nodes_[i].bytes;
  for (HolderNode& node : nodes_) {
    const Ref parent = node.depth > 0 ? nodes_[node.parent].record : 0;
    const Smallest smallest = node.depth == 1 ? kVariable : kField;
    const uint64_t least = lesser(total / smallest.fraction, smallest.bytes);
    node.record = parent;
    // The fields of the first of several blocks would mislead.
    const bool isOfOneAmongMany = node.kind == HolderKind::Pointer && !nodes_[node.parent].hasFields;
    if (isOfOneAmongMany) node.hasFields = false;
    if (isOfOneAmongMany || (node.depth > 0 && node.bytes <= least)) continue;
    HolderRecord record{};
    record.scan = scan;
    record.parent = parent;
    record.kind = node.kind;
    record.module = moduleRef(node.module);
    record.stack = node.stack;
    record.name = node.kind == HolderKind::Python ? pythonName(node) : node.name;
    record.tid = node.tid;
    record.firstOffset = node.firstOffset;
    record.lastOffset = node.lastOffset;
    if ((node.record = process.capture.append(record)) == 0) giveUp(ScanOutcome::NoMemory);
  }
  const auto append = [](Ref holder, Ref tally, const Sums& sums) {
    const HeldBlocksRecord record{{}, holder, process.capture.at<TallyRecord>(tally).site, sums.count, sums.bytes};
    if (process.capture.append(record) == 0) giveUp(ScanOutcome::NoMemory);
  };
  SumTable<Sums> folded;
  for (const auto& [key, sums] : sums_) {
    const HolderNode& node = nodes_[key >> 32];
    if (node.depth > 0 && node.record == nodes_[node.parent].record) {
      Sums& joined = folded[uint64_t{node.record} << 32 | static_cast<Ref>(key)];
      joined = {joined.count + sums.count, joined.bytes + sums.bytes};
    } else {
      append(node.record, static_cast<Ref>(key), sums);
    }
  }
  for (const auto& [key, sums] : folded) append(key >> 32, static_cast<Ref>(key), sums);
}

}  // namespace tidemark::scan
