#include "numa/pages/touches.h"

#include "numa/pages/census.h"
#include "numa/pages/placement.h"
#include "numa/sampling/decoder.h"
#include "numa/threads/binding.h"

namespace tidemark::numa {
namespace {

struct Touch {
  api::Stack stack;
  uintptr_t address;
  api::Holder holder;
  int realNode;  // Negative if it is not known.
  uint64_t pageBytes;
  uint64_t pages;  // It stands for those before it too.
  bool estimated;
};

// A page that has just been made holds only zeros. Any other fault is a copy after fork, a file's page, a return from
// swap, or a question of the kernel's balancer.
bool isBlank(uintptr_t address) {
  if (!kernel::isReadable(address)) return false;
  const auto* words = reinterpret_cast<const volatile uint64_t*>(address & -kPageBytes);
  for (size_t i = 0; i < kPageBytes / 8; i += 4) {
    if ((words[i] | words[i + 1] | words[i + 2] | words[i + 3]) != 0) return false;
  }
  return true;
}

bool isResident(uintptr_t address) {
  unsigned char state = 0;
  return kernel::call(SYS_mincore, address & -kPageBytes, kPageBytes, &state) == 0 && (state & 1) != 0;
}

bool isInterleaving(Policy policy) { return policy == Policy::Interleave || policy == Policy::WeightedInterleave; }

Page describePage(const Touch& touch, Policy policy) {
  Page page{};
  page.known = 1;
  page.pinned = self.binding.pinned || isBinding(policy);
  page.huge = touch.pageBytes > kPageBytes;
  page.generation = recording.generation;
  page.node = followsKernel() && touch.realNode >= 0 ? touch.realNode : currentNode();
  if (topology.simulated && isInterleaving(policy)) page.node = touch.address / touch.pageBytes % topology.nodeCount;
  return page;
}

void markPages(const Touch& touch, Page page, bool interleaves) {
  const uintptr_t own = touch.address & -touch.pageBytes;
  const AddressRange within = neighbourhoodOf(touch.address, touch.holder);
  for (uint64_t back = 0; back < touch.pages; back++) {
    const uintptr_t start = own - back * touch.pageBytes;
    if (back > 0 && !within.contains(start)) return;
    page.estimated = back > 0 || touch.estimated;
    if (interleaves) page.node = start / touch.pageBytes % topology.nodeCount;
    for (uintptr_t at = start; at < start + touch.pageBytes; at += kPageBytes) setPage(at, page);
    if (Leaf* leaf = page.huge ? leafAt(start) : nullptr) leaf->localParts = leaf->localUses = 0;
  }
}

Ref countTouch(const Touch& touch, bool marks = true) {
  const Policy policy = policyAt(touch.address);
  Page page = describePage(touch, policy);
  NumaTouchRecord wanted;
  describeOrigin(wanted, touch.stack, touch.holder);
  wanted.node = page.node;
  wanted.pinned = self.binding.pinned;
  wanted.bound = isBinding(policy);
  wanted.huge = page.huge;
  wanted.estimated = touch.estimated || touch.pages > 1;
  page.touch = counterLike(wanted);
  if (page.touch == 0) return 0;
  recording.capture->at<NumaTouchRecord>(page.touch).bytes += touch.pages * touch.pageBytes;
  if (marks) markPages(touch, page, topology.simulated && isInterleaving(policy));
  noteNewPages();
  return page.touch;
}

int realNodeOf(uintptr_t address) { return image.placementDenied ? -1 : askKernel(address); }

// A read before the first write maps the shared page of zeros, and the write faults again.
bool placedNothing(const Touch& touch, const ucontext_t& context, bool isCurrent) {
  if (!image.placementDenied) return touch.realNode < 0;
  const Access access = isCurrent ? nextAccess(context) : Access{};
  return access.address != 0 && !access.writes;
}

}  // namespace

void recordFault(const PerfSample& fault, const ucontext_t& context) {
  atomicAdd(recording.faults, 1);
  atomicRaise(recording.setup->faultPeriod, self.faultPeriod);
  const bool fetchesCode = fault.address - (fault.pc & -kPageBytes) < 2 * kPageBytes;
  if (fetchesCode || self.stack.contains(fault.address) || self.signalStack.contains(fault.address)) return;
  checkBindingIfChanged();
  const bool isCurrent = fault.pc == pcOf(context);  // Or the signal was blocked at the time.
  Touch touch{{},
              fault.address,
              api::holderOf(fault.address),
              realNodeOf(fault.address),
              greater(fault.pageBytes, kPageBytes),
              self.faultPeriod,
              false};
  const bool isHeld = touch.holder.range.bytes != 0;
  if (placedNothing(touch, context, isCurrent) || (!isCurrent && !isHeld)) return;
  // Reading a device's memory could disturb it, so a page must be known to be an ordinary one.
  const bool isNew = !isCurrent || (!isHeld && touch.realNode < 0) || isBlank(fault.address);
  const Page seen = pageAt(fault.address);
  if (!isNew && seen.known) return;
  if (!isNew && !isHeld) return setPage(fault.address, describePage(touch, self.binding.policy));
  // Two threads can fault on one new page.
  if (seen.huge && touch.pageBytes > kPageBytes && !isBlank(fault.address & -touch.pageBytes) && isCurrent) return;
  if (isCurrent) touch.stack = api::stackAt(registersAt(context, fault.pc));
  countTouch(touch);
}

// Most of the time of a loop that touches new pages goes to the faults, so a tick is likely to end one.
void estimateTouches(const ucontext_t& context, uint64_t faults) {
  const Ref previous = exchange(self.estimate.touch, 0);
  if (faults == 0) return;
  Access access = nextAccess(context);
  if (access.address == 0 || !isResident(access.address)) access = slowAccess(context);
  const bool isPlaced = access.address != 0 && !access.isThreadLocal && !self.stack.contains(access.address) &&
                        isResident(access.address);
  Touch touch{{}, access.address, {}, -1, kPageBytes, faults, true};
  if (isPlaced) {
    touch.holder = api::holderOf(access.address);
    touch.realNode = realNodeOf(access.address);
  }
  const bool isOrdinary = touch.holder.range.bytes != 0 || touch.realNode >= 0;
  const bool isAtFront =
      isPlaced && (!isResident(access.address + kPageBytes) || (isOrdinary && isBlank(access.address)));
  if (!isAtFront && previous != 0)
    return void(recording.capture->at<NumaTouchRecord>(previous).bytes += faults * kPageBytes);
  touch.stack = api::stackAt(registersAt(context, isPlaced ? access.pc : pcOf(context)));
  const Ref counted = countTouch(touch, isAtFront);
  if (isAtFront) self.estimate.touch = counted;
}

void noteWrite(api::Stack stack, uintptr_t address, const api::Holder& holder) {
  const Page seen = pageAt(address);
  const Ref earlier = seen.estimated ? 0 : seen.ownTouch();
  if (earlier != 0 && (recording.capture->at<NumaTouchRecord>(earlier).tally == holder.tally || !isBlank(address)))
    return;
  const Ref touch = countTouch({stack, address, holder, realNodeOf(address), kPageBytes, 1, true});
  Page page = pageAt(address);
  page.estimated = 0;
  if (touch != 0) setPage(address, page);
}

}  // namespace tidemark::numa
