#include "heap/library_heaps.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "core/census_request.h"
#include "core/counters/mappings.h"
#include "core/counters/resident_peak.h"
#include "core/loader/modules.h"
#include "core/process/clock.h"
#include "core/text_buffer.h"

namespace tidemark {
namespace {

constexpr uint64_t kGapTicks = 1 << 15;  // About 200 microseconds without an allocation, as in a native call.
constexpr uint64_t kTicksPerUsage = 1 << 18;

// Reading the clock may take a 64th of a thread's time. A thread that has been idle reads it at every allocation.
constexpr int64_t kTicksPerCheck = 8;
constexpr int64_t kMostCreditTicks = 1 << 21;
constexpr int32_t kAllocationsPerLateCheck = 256;

// The frames of a virtual machine's program cannot be read. Python and the GPU's driver map what their caller asks for.
bool isLibrary(Ref module) {
  const auto& record = process.capture.at<ModuleRecord>(module);
  if (module == 0 || record.isExecutable != 0 || record.path == 0) return false;
  const char* const runtimes[] = {"/libjvm.", "/libnode.", "/libpython", "/lib-dynload/",
                                  "/libffi",  "/libcuda.", "/libcupti.", "/libnvidia-"};
  for (const char* name : runtimes) {
    if (hasInPath(module, name)) return false;
  }
  return true;
}

bool hasHeap(Ref module) {
  const LibraryHeaps& heaps = process.libraryHeaps;
  for (uint32_t i = 0; i < load(heaps.count); i++) {
    if (heaps.modules[i] == module) return true;
  }
  return false;
}

template <class Test>
bool passesThrough(Ref node, Test test) {
  for (; node != 0; node = process.capture.at<NodeRecord>(node).parent) {
    const Ref module = moduleOfFrame(process.capture.at<NodeRecord>(node).frame);
    if (module != 0 && test(module)) return true;
  }
  return false;
}

// The library's own threads have no line of the user's.
bool isUsers(api::Stack stack) {
  if (load(python.layout) != nullptr) return stack.python != 0;
  return passesThrough(stack.native,
                       [](Ref module) { return process.capture.at<ModuleRecord>(module).isExecutable != 0; });
}

// The site that gets the new pages, or 0 if this thread has nothing to do with them.
Ref runningTally(const Registers& caller, bool followsGap) {
  const RecursionGuard guard(RecursionGuard::kIfRecording);
  if (!guard) return 0;
  const api::Stack stack = findStack(guard.thread(), caller);
  if (stack.native == 0 || !isUsers(stack)) return 0;
  if (passesThrough(stack.native, hasHeap)) {
    store(process.libraryHeaps.callingThread, guard.thread().index);
  } else if (!followsGap || load(process.libraryHeaps.callingThread) != guard.thread().index) {
    return 0;
  } else if (stack.python == 0) {
    return kNoRunningTally;  // A native program may be many lines further by its next allocation.
  }
  api::Stack marked{0, stack.python};
  unsigned gauge = kMaxGauges;
  if (const Held held(process.tables); held) {
    if (const Ref mark = cutFrame(Cut::PagesAppeared)) marked.native = internNode(stack.native, mark);
    gauge = gaugeIndex(Space::Resident, -1);
  }
  return marked.native != 0 ? tallyOfStack(marked, gauge) : 0;
}

// The supervisor limits its own CPU time, but on a busy machine the wait for it is the greater cost.
uint64_t dueBytes(const WriterRecord& writer, uint64_t time) {
  constexpr uint64_t kFirstWaitTicks = 1 << 25;
  return load(writer.ownersDueBytes) * (load(process.libraryHeaps.waitedTicks) > kFirstWaitTicks + time / 32 ? 32 : 1);
}

void askIfRisen(const Registers& caller, uint64_t time, bool followsGap) {
  LibraryHeaps& heaps = process.libraryHeaps;
  WriterRecord& writer = process.capture.writer();
  const uint64_t leastBytes = dueBytes(writer, time);
  rusage usage{};
  if (leastBytes == 0 || kernel::call(SYS_getrusage, RUSAGE_SELF, &usage) != 0) return;
  // The faults miss most of a huge page, and the high-water mark the pages that come back.
  const uint64_t faultedBytes = usage.ru_minflt * getpagesize();
  const uint64_t highBytes = usage.ru_maxrss * uint64_t{1024};
  if (faultedBytes < load(heaps.faultedBytes) + leastBytes && highBytes < load(heaps.highBytes) + leastBytes) return;
  const Ref tally = runningTally(caller, followsGap);
  if (tally == 0 || !isOwnProcess() || !compareAndSwap(writer.runningTally, Ref{0}, tally)) return;
  store(heaps.faultedBytes, faultedBytes);
  store(heaps.highBytes, highBytes);
  if (!askSupervisor()) store(writer.ownersDueBytes, 0);
  atomicAdd(heaps.waitedTicks, now() - time);
}

}  // namespace

// Allocators map more than they need, and tell the kernel so. Others show by mapping on a thread that runs no Python.
void noteIfLibraryHeap(Thread& thread, AddressRange range, int flags, uintptr_t pc) {
  const bool isLibrarysThread =
      load(python.layout) != nullptr && python.isFinalizing() == 0 && python.threadState() == nullptr;
  if ((flags & (MAP_SHARED | MAP_STACK | MAP_GROWSDOWN)) != 0) return;
  const Ref module = moduleOfFrame(placeAt(pc).frame());
  LibraryHeaps& heaps = process.libraryHeaps;
  if (!hasHeap(module)) {
    const Held held(process.tables);
    if (!held || ((flags & MAP_NORESERVE) == 0 && !isLibrarysThread) || !isLibrary(module)) return;
    if (heaps.count == LibraryHeaps::kCapacity) return;
    if (heaps.count == 0) heaps.callingThread = isLibrarysThread ? 1 : thread.index;
    heaps.rises = &process.capture.writer().residentRises;
    heaps.modules[heaps.count] = module;
    store(heaps.count, heaps.count + 1);
  }
  markMapping(range, &Mapping::isLibraryHeap);
  store(process.capture.writer().areHeapsUnused, 0);
  atomicAdd(*heaps.rises, 1);
}

void checkLibraryHeaps(const Registers& caller) {
  HeapWatch& watch = heapWatch;
  watch.seenRises = load(*process.libraryHeaps.rises);
  watch.untilCheck = kAllocationsPerLateCheck;
  if (!isRecording()) return;
  const uint64_t time = now();
  const uint64_t elapsed = time - lesser(exchange(watch.checkTime, time), time);
  // In 64ths of a tick.
  watch.credit = lesser<int64_t>(watch.credit + elapsed, 64 * kMostCreditTicks) - 64 * kTicksPerCheck;
  // Most such heaps are never used, as OpenBLAS's buffers are in any program that imports NumPy. Until one is, the
  // times that the thread's blocks get anyway must do.
  const bool isDormant = load(process.capture.writer().areHeapsUnused) != 0;
  watch.dormantUntil = isDormant ? time + kTicksPerUsage : 0;
  if (watch.credit > 0 && !isDormant) watch.untilCheck = 1;
  if (elapsed < kGapTicks && time - watch.usageTime < kTicksPerUsage) return;
  if ((local.unrecorded | load(process.pauses)) != 0) return;
  askIfRisen(caller, time, elapsed >= kGapTicks);
  watch.checkTime = watch.usageTime = now();
}

}  // namespace tidemark
