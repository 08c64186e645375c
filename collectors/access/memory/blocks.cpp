#include "access/memory/blocks.h"

namespace tidemark::access {
namespace {

// Sorted, and without overlaps.
using BlockList = Vector<Block*>;

BlockList driverBlocks;
BlockList reachable;  // The driver's that are neither segments nor arrays, and the pools'.
uint64_t version = 1;
int captures;
bool sharesVirtualMemory;
Map<uint64_t, api::Stack> graphStacks;
Map<uint64_t, uint64_t> mappings;  // From a handle to its latest address.

size_t firstEndingAfter(const BlockList& list, uint64_t address) {
  return list.partitionPoint([address](const Block* block) { return block->end <= address; });
}

template <class Visit>
void forEachIn(const BlockList& list, uint64_t from, uint64_t until, Visit visit) {
  for (size_t i = firstEndingAfter(list, from); i < list.size() && list[i]->start < until; i++) visit(*list[i]);
}

// Removes the blocks for which `ends` holds.
template <class Test>
void removeFrom(BlockList& list, uint64_t from, uint64_t until, Test ends) {
  for (size_t i = firstEndingAfter(list, from); i < list.size() && list[i]->start < until;) {
    Block* block = list[i];
    if (!ends(*block)) {
      i++;
      continue;
    }
    list.erase(i);
    block->release();
    version++;
  }
}

void insertInto(BlockList& list, Block* block) {
  block->references += list.insert(firstEndingAfter(list, block->start), block);
  version++;
}

bool isOfPool(const Block& block) { return block.record().space == Space::Pool; }

bool endPoolBlock(Block& block) {
  if (isOfPool(block)) block.record().end = api::now();
  return true;
}

template <class Test>
void endDriverBlocks(uint64_t from, uint64_t until, Test ends) {
  removeFrom(driverBlocks, from, until, [&](Block& block) {
    if (!ends(block)) return false;
    api::recordFree(block.record().space, block.start);
    block.record().end = api::now();
    removeFrom(reachable, block.start, block.end, endPoolBlock);
    return true;
  });
}

Ref textOf(const char* kind) {
  static Map<const char*, Ref> texts;
  if (texts.find(kind) == nullptr) texts.set(kind, capture->text(kind));
  return texts.get(kind);
}

Block* makeBlock(const NewBlock& made, api::Stack stack) {
  AccessBlockRecord record{};
  record.space = made.space;
  record.device = made.device;
  record.kind = textOf(made.kind);
  record.native = stack.native;
  record.python = stack.python;
  record.address = made.isArray ? 0 : made.address;
  record.bytes = made.bytes;
  record.start = api::now();
  auto* block = allocateZeroed<Block>();
  if (block == nullptr) return nullptr;
  block->start = made.address;
  block->end = made.address + (made.isArray ? 1 : made.bytes);
  block->owner = made.owner;
  constexpr size_t kParts = sizeof record.heat / sizeof record.heat[0];
  record.partBytes = (block->words() + kParts - 1) / kParts * kWordBytes;
  block->placed = hasRoom() ? keep(record) : Placed<AccessBlockRecord>{};
  // The block still counts in the totals, so its record is kept in private.
  if (!block->placed && (block->placed.record = allocateZeroed<AccessBlockRecord>()) != nullptr)
    block->record() = record;
  if (block->placed) return block;
  free(block);
  return nullptr;
}

}  // namespace

void addBlock(const NewBlock& made) {
  if (made.bytes == 0 || made.address == 0) return;
  api::Stack stack = call.stack();
  const StateLock lock;
  if (const api::Stack* captured = strcmp(made.kind, "graph") == 0 ? graphStacks.find(made.address) : nullptr)
    stack = *captured;
  Block* block = makeBlock(made, stack);
  if (block == nullptr) return;
  endDriverBlocks(block->start, block->end, [](const Block&) { return true; });
  removeFrom(reachable, block->start, block->end, endPoolBlock);
  api::recordAllocation({made.space, made.device, made.bytes, stack, made.kind, -1}, made.address);
  block->isVirtual = strcmp(made.kind, "virtual") == 0;
  block->record().isShared = block->isVirtual && sharesVirtualMemory;
  block->record().start = api::now();
  insertInto(driverBlocks, block);
  if (!made.isArray) insertInto(reachable, block);
}

void noteGraphBlock(uint64_t address) {
  const api::Stack stack = call.stack();
  const StateLock lock;
  graphStacks.set(address, stack);
}

void freeBlocks(uint64_t from, uint64_t until, uint64_t since) {
  const StateLock lock;
  endDriverBlocks(from, until,
                  [=](const Block& block) { return block.start >= from && block.record().start <= since; });
}

void freeBlocksOf(CUcontext context) {
  const StateLock lock;
  endDriverBlocks(0, UINT64_MAX, [context](const Block& block) { return block.owner == context; });
}

void addPoolBlock(int device, uint64_t address, uint64_t bytes) {
  const api::Stack stack = api::currentStack();
  const StateLock lock;
  if (recording->fullTime != 0 || bytes == 0) return;
  removeFrom(reachable, address, address + bytes, endPoolBlock);
  Block* block = makeBlock({Space::Pool, device, "pool", address, bytes, nullptr, false}, stack);
  if (block == nullptr) return;
  block->record().isCaptured = captures > 0;
  forEachIn(driverBlocks, block->start, block->end, [block](const Block& segment) {
    segment.record().isSegment = true;
    // The host's accesses to a pool of managed memory are not seen.
    block->record().isShared |= segment.record().isShared != 0 || segment.record().space != Space::Device;
  });
  insertInto(reachable, block);
}

void freePoolBlock(uint64_t address) {
  const StateLock lock;
  removeFrom(reachable, address, address + 1, [](Block& block) {
    if (!isOfPool(block)) return false;
    block.record().isCaptured |= captures > 0;
    return endPoolBlock(block);
  });
}

void shareBlock(uint64_t address) {
  const StateLock lock;
  sharesVirtualMemory |= address == 0;
  forEachIn(driverBlocks, address, address != 0 ? address + 1 : UINT64_MAX, [address](const Block& block) {
    if (address == 0 && !block.isVirtual) return;
    block.record().isShared = true;
    forEachIn(reachable, block.start, block.end, [](const Block& part) { part.record().isShared = true; });
  });
}

void noteMapping(uint64_t handle, uint64_t address) {
  uint64_t earlier = 0;
  {
    const StateLock lock;
    earlier = mappings.get(handle);
    mappings.set(handle, address);
  }
  if (earlier == 0) return;
  shareBlock(earlier);
  shareBlock(address);
}

void forgetMappings(uint64_t handle) {
  const StateLock lock;
  mappings.erase(handle);
}

void countCaptures(int change) {
  const StateLock lock;
  captures = greater(captures + change, 0);
}

uint64_t blocksVersion() { return version; }

Block* firstBlockEndingAfter(uint64_t address) {
  const size_t index = firstEndingAfter(reachable, address);
  return index < reachable.size() ? reachable[index] : nullptr;
}

}  // namespace tidemark::access
