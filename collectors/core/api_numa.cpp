#include "core/api_numa.h"

#include "core/counters/block_search.h"
#include "core/counters/mappings.h"
#include "core/counters/recorder.h"

namespace tidemark::api {
namespace {

// A stack without Python frames, since the thread may be between two steps of a call or a return.
Stack nativeStack(Thread& thread) {
  if (const Ref known = stackTable.nodes.find(thread.unwinder.hash())) return {known, 0};
  const Held held(process.tables);
  return {held ? thread.unwinder.findableNode() : 0, 0};
}

bool isInInterpreter(uintptr_t pc) { return load(python.layout) != nullptr && python.file.range().contains(pc); }

}  // namespace

bool willTrace(const char* word) { return loadSettings(), tracing(word); }

void noteEmulation() {
  settings.isEmulated = true;
  settings.scan = ScanSetting::Off;
}

bool enter(Entry entry, void (*work)(void*), void* argument) {
  if (entry != Entry::Call && isRecording() && (isBusy() || local.unrecorded != 0)) return false;
  const bool starts = entry == Entry::Call || entry == Entry::Signal;
  const RecursionGuard guard(starts ? RecursionGuard::kStartRecording : RecursionGuard::kIfRecording);
  if (!guard) return false;
  isInPluginCall = entry == Entry::Emulator;
  work(argument);
  isInPluginCall = false;
  return true;
}

uint32_t enteredThread() { return local.thread->index; }

Stack stackAt(const Registers& registers) {
  Thread& thread = *local.thread;
  if (!walkStack(thread, registers)) return {};
  return isInInterpreter(registers.pc) ? nativeStack(thread) : findStack(thread, registers);
}

void keepPast(Ref record, uint32_t& stamp, const uint64_t& counter) {
  reachTime(*local.thread, now());
  local.thread->history.keepCoarsely(record, stamp, &counter, 1);
}

Ref frameAt(uintptr_t returnAddress) {
  const Ref frame = placeAt(returnAddress).frame();
  if (const Ref known = findOutermostNode(frame)) return known;
  const Held held(process.tables);
  return held && frame != 0 ? internNode(0, frame) : 0;
}

Holder holderOf(uintptr_t address) {
  if (const FoundBlock block = blockHolding(address); block.range.bytes != 0)
    return {block.range, block.tally, false, block.time};
  Holder holder{{}, 0, true, 0};
  if (load(mappings.head.next[0]) != nullptr) holder.tally = mappingHolding(address, holder.range, holder.time);
  return holder;
}

void onSignalsForbidden(void (*stop)()) { store(signalStopper, stop); }

void* allocateMemory(size_t bytes) { return allocatePrivate(bytes); }
void releaseMemory(void* memory, size_t bytes) { releasePrivate(memory, bytes); }

}  // namespace tidemark::api
