#include "cuda/calls/blocks.h"

#include "cuda/calls/devices.h"

namespace tidemark::cuda {
namespace {

struct LiveBlock {
  Space space;
  Ref record;
  uint64_t number;
  CUcontext owner;
};

// The latest managed block that began at an address, live or not.
struct ManagedStart {
  uint64_t address;
  Ref record;
};

// How many starts of other blocks may lie inside a managed block before its events are no longer found.
constexpr size_t kMostStartsInside = 256;

uint64_t allocations;
Map<uint64_t, LiveBlock> liveBlocks;
Vector<ManagedStart> managedStarts;

api::Request requestFor(const NewBlock& block, api::Stack stack) {
  const int device = block.space == Space::Pinned ? -1 : block.device;
  return {block.space, device, block.bytes, stack, block.kind, block.stream != 0 ? int64_t{block.stream} : -1};
}

void endBlock(EventLog& eventLog, Thread& thread, uint64_t key, LiveBlock block) {
  api::recordFree(block.space, key);
  liveBlocks.erase(key);
  if (block.record == 0) return;
  auto& record = eventLog.at<CudaAllocationRecord>(block.record);
  record.freeCall = eventLog.callId(thread.call.correlation);
  record.end = api::now();
  if (record.node == 0) thread.call.freed = block.record;
}

void rememberManaged(EventLog& eventLog, uint64_t address, Ref record) {
  const size_t index = managedStarts.partitionPoint([address](auto& start) { return start.address < address; });
  if (index < managedStarts.size() && managedStarts[index].address == address) {
    eventLog.at<CudaAllocationRecord>(record).previous = managedStarts[index].record;
    managedStarts[index].record = record;
  } else {
    managedStarts.insert(index, {address, record});
  }
}

api::Stack stackOfNode(EventLog& eventLog, Ref node, api::Stack otherwise) {
  const Ref origin = node != 0 ? eventLog.at<CudaNodeRecord>(node).origin : 0;
  if (origin == 0) return otherwise;
  return {eventLog.at<CudaOriginRecord>(origin).native, eventLog.at<CudaOriginRecord>(origin).python};
}

}  // namespace

uint64_t allocationCount() { return load(allocations); }

Ref addBlock(EventLog& eventLog, Thread& thread, const NewBlock& block) {
  const uint64_t key = block.key != 0 ? block.key : block.address;
  if (const LiveBlock* stale = liveBlocks.find(key)) endBlock(eventLog, thread, key, *stale);
  thread.call.freed = 0;

  api::Request request = requestFor(block, stackOfNode(eventLog, block.node, thread.call.stack));
  CudaAllocationRecord record{};
  setCause(record, eventLog.callId(thread.call.correlation), thread.causeWith(eventLog, request.stack));
  record.space = block.space;
  record.device = request.device;
  record.kind = eventLog.text(block.kind);
  record.thread = thread.index;
  record.stream = block.stream;
  record.node = block.node;
  record.address = block.address;
  record.bytes = block.bytes;
  record.pitch = block.pitch;
  record.callStartNs = thread.call.startNs;
  record.start = api::now();
  const Ref ref = eventLog.keep(record);

  noteDevice(request.device);
  if (ref == 0) request.kind = nullptr;
  api::recordAllocation(request, key);
  liveBlocks.set(key, {block.space, ref, atomicAdd(allocations, 1), block.owner});
  if (ref != 0 && block.space == Space::Managed) rememberManaged(eventLog, block.address, ref);
  if (block.node == 0) thread.call.allocated = ref;
  return ref;
}

void refuseBlock(Thread& thread, const NewBlock& block) {
  thread.call.failedRequest = requestFor(block, thread.stack());
}

void freeBlock(EventLog& eventLog, Thread& thread, uint64_t key) {
  const LiveBlock* block = liveBlocks.find(key);
  if (block != nullptr && block->number <= thread.call.allocationsBefore) endBlock(eventLog, thread, key, *block);
}

void freeBlocksOf(EventLog& eventLog, Thread& thread, CUcontext context) {
  Vector<uint64_t> keys{};
  liveBlocks.forEach([&](uint64_t key, const LiveBlock& block) {
    if (block.owner == context) keys.push(key);
  });
  for (const uint64_t key : keys) endBlock(eventLog, thread, key, liveBlocks.get(key));
  keys.release();
  thread.call.freed = 0;  // The call's time is not that of one free.
}

Ref managedBlockAt(EventLog& eventLog, uint64_t address, uint64_t timeNs) {
  const auto block = [&eventLog](Ref ref) -> auto& { return eventLog.at<CudaAllocationRecord>(ref); };
  const size_t end = managedStarts.partitionPoint([address](auto& start) { return start.address <= address; });
  Ref latest = 0;
  for (size_t index = end; index > 0 && end - index < kMostStartsInside; index--) {
    Ref ref = managedStarts[index - 1].record;
    while (ref != 0 && block(ref).callStartNs > timeNs) ref = block(ref).previous;
    if (ref == 0 || address - block(ref).address >= block(ref).bytes) continue;
    if (block(ref).end == 0) return ref;
    if (latest == 0 || block(ref).call > block(latest).call) latest = ref;
  }
  return latest;
}

}  // namespace tidemark::cuda
