// The virtual-memory API. A block lives from cuMemCreate until its last handle and its last mapping are gone.
#include "cuda/calls/virtual_memory.h"

#include "cuda/calls/blocks.h"
#include "cuda/calls/functions.h"

namespace tidemark::cuda {
namespace {

struct VirtualBlock {
  Ref record;
  unsigned references;
  uint64_t handle;
};

struct Mapping {
  uint64_t address;
  uint64_t bytes;
  uint64_t key;
  Ref record;
};

// A handle's value may be used again while its block is still mapped, so blocks go by keys: small numbers, which no
// address equals.
uint64_t lastKey;
Map<uint64_t, VirtualBlock> blocksByKey;
Map<uint64_t, uint64_t> keysByHandle;
Vector<Mapping> mappings;

size_t mappingsBelow(uint64_t address) {
  return mappings.partitionPoint([address](const Mapping& mapping) { return mapping.address < address; });
}

const Mapping* mappingAt(uint64_t address) {
  const size_t count = mappingsBelow(address + 1);
  return count > 0 && address - mappings[count - 1].address < mappings[count - 1].bytes ? &mappings[count - 1]
                                                                                        : nullptr;
}

void dropReference(EventLog& eventLog, Thread& thread, uint64_t key) {
  VirtualBlock* block = blocksByKey.find(key);
  if (block == nullptr || --block->references > 0) return;
  if (keysByHandle.get(block->handle) == key) keysByHandle.erase(block->handle);
  blocksByKey.erase(key);
  freeBlock(eventLog, thread, key);
}

void create(const DriverCall& call) {
  const auto& parameters = call.as<cuMemCreate_params>();
  if (parameters.prop == nullptr) return;
  const CUmemLocation& place = parameters.prop->location;
  NewBlock block{place.type == CU_MEM_LOCATION_TYPE_DEVICE ? Space::Device : Space::Pinned, place.id, "virtual",
                 parameters.size};
  if (!call.succeeded) return refuseBlock(call.thread, block);
  call.thread.stack();
  const LockedLog eventLog = call.entry.write();
  block.key = ++lastKey;
  blocksByKey.set(block.key, {addBlock(*eventLog, call.thread, block), 1, *parameters.handle});
  keysByHandle.set(*parameters.handle, block.key);
}

void release(const DriverCall& call) {
  if (!call.succeeded) return;
  const LockedLog eventLog = call.entry.write();
  dropReference(*eventLog, call.thread, keysByHandle.get(call.as<cuMemRelease_params>().handle));
}

void retain(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& [handle, address] = call.as<cuMemRetainAllocationHandle_params>();
  const LockedLog eventLog = call.entry.write();
  const Mapping* mapping = mappingAt(reinterpret_cast<uint64_t>(address));
  VirtualBlock* block = mapping != nullptr ? blocksByKey.find(mapping->key) : nullptr;
  if (block == nullptr) return;
  block->references++;
  keysByHandle.set(block->handle = *handle, mapping->key);
}

// Another process's block gets a handle here, which an earlier block of this one may have had.
void import(const DriverCall& call) {
  if (!call.succeeded) return;
  const LockedLog eventLog = call.entry.write();
  keysByHandle.erase(*call.as<cuMemImportFromShareableHandle_params>().handle);
}

void map(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& parameters = call.as<cuMemMap_params>();
  const LockedLog eventLog = call.entry.write();
  Mapping mapping{parameters.ptr, parameters.size, keysByHandle.get(parameters.handle), 0};
  VirtualBlock* block = blocksByKey.find(mapping.key);
  if (block != nullptr) block->references++;
  if (block != nullptr && block->record != 0) {
    const uint64_t id = eventLog->callId(call.thread.call.correlation);
    mapping.record = eventLog->keep(CudaMappingRecord{{}, block->record, mapping.address, mapping.bytes, id, 0});
  }
  mappings.insert(mappingsBelow(mapping.address), mapping);
}

void unmap(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& [address, bytes] = call.as<cuMemUnmap_params>();
  const LockedLog eventLog = call.entry.write();
  const size_t first = mappingsBelow(address);
  for (size_t index = mappingsBelow(address + bytes); index > first; index--) {
    const Mapping mapping = mappings[index - 1];
    mappings.erase(index - 1);
    if (mapping.record != 0) {
      eventLog->at<CudaMappingRecord>(mapping.record).unmapCall = eventLog->callId(call.thread.call.correlation);
    }
    dropReference(*eventLog, call.thread, mapping.key);
  }
}

}  // namespace

bool isMapped(EventLog&, uint64_t address) { return mappingAt(address) != nullptr; }

const NamedHandler kVirtualMemoryHandlers[] = {
    {"cuMemCreate", create},
    {"cuMemRelease", release},
    {"cuMemRetainAllocationHandle", retain},
    {"cuMemImportFromShareableHandle", import},
    {"cuMemMap", map},
    {"cuMemUnmap", unmap},
    {},
};

}  // namespace tidemark::cuda
