#include "numa/pages/accesses.h"

#include "numa/pages/placement.h"

namespace tidemark::numa {
namespace {

// A huge page is split if other nodes use parts of it that its own node does not. That can be told once the uses by its
// own node keep falling in the same parts.
bool isSplitUse(uintptr_t address, bool isLocal) {
  constexpr uint32_t kLeastUses = 12;
  constexpr uint32_t kUsesPerPart = 3;
  Leaf* leaf = leafAt(address);
  if (leaf == nullptr) return false;
  const uint64_t part = uint64_t{1} << (address % Leaf::kBytes / (Leaf::kBytes / 32));
  if (isLocal) {
    if ((load(leaf->localParts) & part) == 0) __atomic_or_fetch(&leaf->localParts, part, __ATOMIC_RELAXED);
    if (load(leaf->localUses) < 32 * kUsesPerPart) atomicAdd(leaf->localUses, 1);
    return false;
  }
  const uint64_t parts = load(leaf->localParts);
  return (parts & part) == 0 &&
         load(leaf->localUses) >= greater(kLeastUses, kUsesPerPart * __builtin_popcountll(parts));
}

}  // namespace

uint64_t* counterOfAccess(api::Stack stack, uintptr_t address, const api::Holder& holder) {
  const Page page = placementOf(address, holder);
  NumaAccessRecord wanted;
  describeOrigin(wanted, stack, holder, currentNode());
  wanted.touch = page.ownTouch();
  wanted.node = page.known ? static_cast<int>(page.node) : -1;
  wanted.threadPinned = self.binding.pinned;
  wanted.pagePinned = page.pinned;
  wanted.splitHugePage = page.huge && isSplitUse(address, page.node == wanted.threadNode);
  wanted.estimated =
      page.known && !followsKernel() && topology.nodeCount > 1 && (page.estimated || !topology.simulated);
  const Ref counter = counterLike(wanted);
  return counter != 0 ? &recording.capture->at<NumaAccessRecord>(counter).count : nullptr;
}

}  // namespace tidemark::numa
