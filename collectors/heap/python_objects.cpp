// The blocks of CPython's small-object allocator, in the `custom` space: a sample by bytes, or all of them under
// `--trace python-objects`.
#include "heap/python_objects.h"

#include <initializer_list>

#include "core/counters/span.h"
#include "core/process/startup.h"
#include "core/text_buffer.h"
#include "heap/hooks.h"
#include "heap/python_allocator.h"
#include "heap/python_cells.h"
#include "scan/python/layout.h"

namespace tidemark {
namespace {

// PyObjectArenaAllocator
struct ArenaAllocator {
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void (*free)(void* context, void* arena, size_t bytes);
};

using ReferenceTracer = int (*)(const char* object, int event, void* data);

constexpr int kMemoryDomain = 1;  // PYMEM_DOMAIN_MEM
constexpr int kObjectDomain = 2;
constexpr int kCreated = 0;                   // PyRefTracer_CREATE
constexpr size_t kLargestSmallObject = 512;   // Larger ones go to malloc, and are seen there.
constexpr size_t kSmallestArena = 256 << 10;  // The chunks of the interpreter's stack come from the same allocator.
constexpr uint64_t kSampleBytes = 64 << 10;

PythonAllocator originals[3];
ArenaAllocator originalArenas;
bool isDecided;
void* (*wrappedMallocs[3])(void*, size_t);

// Each thread has its own, since subinterpreters do not share a GIL.
thread_local SamplePoints points;
thread_local uint64_t pointsDistance;
thread_local const void* newestSample;
SampleFilter<1 << 18> filter;

// See traceReference.
struct Tracing {
  ReferenceTracer (*get)(void** data);
  int (*set)(ReferenceTracer, void* data);
  const void* (*firstInterpreter)();
  const void* (*mainInterpreter)();
  int32_t eventsLeft;
  int32_t renewalsLeft;

  // Another interpreter may be about to call the tracer, without our GIL.
  void replace(ReferenceTracer old, ReferenceTracer with) const {
    void* data = nullptr;
    if (set != nullptr && firstInterpreter() == mainInterpreter() && get(&data) == old) set(with, nullptr);
  }
} tracing;

constexpr int32_t kTracedEvents = 128;
constexpr int32_t kRenewals = 32;

void addSample(const void* block, uint64_t bytes, uint32_t weight, const Registers& caller) {
  if (!noteCustomAllocation(block, bytes, caller, weight)) return;
  filter.change(block, 1);
  process.record->objectSampleBytes = kSampleBytes;
}

TM_NOINLINE LiveBlock removeSample(const void* block) {
  const LiveBlock removed = noteCustomFree(block);
  if (removed.weight != 0) filter.change(block, -1);
  return removed;
}

TM_NOINLINE void moveSample(const void* block, const Registers& caller) {
  if (exchange(newestSample, nullptr) == block) return;
  const LiveBlock sample = removeSample(block);
  if (sample.weight == 0) return;
  // One from before the span stands for more bytes than the span's whole limit may be.
  if (load(span.objectSampleBytes) != 0 && !isOfSpan(sample.time)) return;
  addSample(block, sample.bytes, sample.weight, caller);
  if (tracing.renewalsLeft > 0) tracing.renewalsLeft--, tracing.eventsLeft = kTracedEvents;
}

// CPython keeps freed floats, tuples, lists and dictionaries for the next line that needs one. Since 3.13 it tells when
// it hands one out. That slows arithmetic down by a third, so it is asked to only for a while after each sample, which
// is when a temporary object changes hands.
int traceReference(const char* object, int event, void* /*data*/) {
  if (tracing.eventsLeft > 0 && --tracing.eventsLeft == 0) tracing.replace(traceReference, nullptr);
  if (event != kCreated || TM_LIKELY(!filter.mayHave(object) && !filter.mayHave(object - scan::kGcLinkBytes))) return 0;
  const bool hasLinks = (scan::flagsOf(scan::typeOf(object)) & scan::kHasGc) != 0;
  moveSample(hasLinks ? object - scan::kGcLinkBytes : object, TM_CALLER);
  return 0;
}

TM_INLINE bool skips(size_t bytes) { return bytes > kLargestSmallObject || TM_LIKELY(points.skips(bytes)); }

// For a request that was not skipped.
TM_NOINLINE void* noted(void* block, size_t bytes, const Registers& caller) {
  if (block == nullptr || bytes == 0) return block;
  if (tendAttachment != nullptr) tendAttachment(false);
  if (settings.pythonObjects) return noteCustomAllocation(block, bytes, caller), readNewCells(), block;
  const uint64_t asked = load(span.objectSampleBytes);
  const uint64_t distance = asked != 0 ? lesser(asked, kSampleBytes) : kSampleBytes;
  if (exchange(pointsDistance, distance) != distance) points = {};
  const uint32_t weight = points.weigh(bytes, distance);
  if (weight == 0) return block;
  addSample(block, bytes, weight, caller);
  newestSample = block;
  readNewCells();
  // tracemalloc has its own tracer there while it runs.
  tracing.replace(nullptr, traceReference);
  tracing.eventsLeft = kTracedEvents;
  tracing.renewalsLeft = kRenewals;
  return block;
}

// They keep the original context, since a call may already have read it. Their usual paths end in a jump.
template <int Domain, bool kIsExact>
struct Wrapper {
  static TM_NOINLINE void* mallocAndNote(void* context, size_t bytes) {
    return noted(originals[Domain].malloc(context, bytes), bytes, TM_CALLER);
  }
  static TM_NOINLINE void* checkAndMalloc(void* context, size_t bytes) {
    checkLibraryHeaps(TM_CALLER);
    return skips(bytes) ? originals[Domain].malloc(context, bytes) : mallocAndNote(context, bytes);
  }
  static void* malloc(void* context, size_t bytes) {
    if (hasLibraryHeaps() && isHeapCheckDue()) return checkAndMalloc(context, bytes);
    return skips(bytes) ? originals[Domain].malloc(context, bytes) : mallocAndNote(context, bytes);
  }
  static void* calloc(void* context, size_t count, size_t size) {
    if (skips(count * size)) return originals[Domain].calloc(context, count, size);
    return noted(originals[Domain].calloc(context, count, size), count * size, TM_CALLER);
  }
  static TM_INLINE void forget(void* block) { kIsExact ? noteCustomFree(block) : removeSample(block); }
  static void* realloc(void* context, void* old, size_t bytes) {
    void* block = originals[Domain].realloc(context, old, bytes);
    // The GIL keeps the address from other threads.
    if (block != nullptr && old != nullptr && (kIsExact || filter.mayHave(old))) forget(old);
    return skips(bytes) ? block : noted(block, bytes, TM_CALLER);
  }
  static TM_NOINLINE void forgetAndFree(void* context, void* block) {
    if (block != nullptr) forget(block);
    originals[Domain].free(context, block);
  }
  static void free(void* context, void* block) {
    kIsExact || TM_UNLIKELY(filter.mayHave(block)) ? forgetAndFree(context, block)
                                                   : originals[Domain].free(context, block);
  }
};

using AccessAllocator = void (*)(int domain, PythonAllocator*);

template <int Domain>
void wrap(AccessAllocator get, AccessAllocator set) {
  get(Domain, &originals[Domain]);
  const auto wrapperOf = [](auto kind) {
    return PythonAllocator{originals[Domain].context, kind.malloc, kind.calloc, kind.realloc, kind.free};
  };
  PythonAllocator wrapper =
      settings.pythonObjects ? wrapperOf(Wrapper<Domain, true>{}) : wrapperOf(Wrapper<Domain, false>{});
  wrappedMallocs[Domain] = wrapper.malloc;
  set(Domain, &wrapper);
}

void* allocateArena(void* context, size_t bytes) {
  hookLocal.mapsArena = bytes >= kSmallestArena;
  void* arena = originalArenas.allocate(context, bytes);
  hookLocal.mapsArena = false;
  return arena;
}

void setArenasWrapped(bool isWanted) {
  void (*get)(ArenaAllocator*) = nullptr;
  void (*set)(ArenaAllocator*) = nullptr;
  if (!bind(get, python.file, "PyObject_GetArenaAllocator") || !bind(set, python.file, "PyObject_SetArenaAllocator"))
    return;
  ArenaAllocator current{};
  get(&current);
  if ((current.allocate == allocateArena) == isWanted) return;
  if (isWanted) originalArenas = current;
  ArenaAllocator wrapper{current.context, allocateArena, current.free};
  set(isWanted ? &wrapper : &originalArenas);
}

// "pymalloc" is the one with arenas. Null while a hook is in place, such as tracemalloc's.
const char* nameOfAllocator() {
  const char* (*name)() = nullptr;
  return bind(name, python.file, "_PyMem_GetCurrentAllocatorName") ? name() : nullptr;
}

}  // namespace

// Once Python code runs, the interpreter has chosen its allocators.
void onPythonRunning() {
  if (python.layout->isFreeThreaded()) return restorePythonWrappers();
  watchPython();
  if (!settings.heap || load(isDecided)) return;
  int (*holdsGil)() = nullptr;
  AccessAllocator get = nullptr;
  AccessAllocator set = nullptr;
  const bool isBound = bind(holdsGil, python.file, "PyGILState_Check") &&
                       bind(get, python.file, "PyMem_GetAllocator") && bind(set, python.file, "PyMem_SetAllocator");
  if (!isBound || holdsGil() == 0) return;
  // A hook that came first would drop ours when it ends. With another allocator, the heap has the objects already.
  const char* name = settings.pythonObjects ? "pymalloc" : nameOfAllocator();
  if (name == nullptr || exchange(isDecided, true) || !startsWith(name, "pymalloc")) return;
  if (bind(tracing.get, python.file, "PyRefTracer_GetTracer") &&
      bind(tracing.firstInterpreter, python.file, "PyInterpreterState_Head") &&
      bind(tracing.mainInterpreter, python.file, "PyInterpreterState_Main")) {
    bind(tracing.set, python.file, "PyRefTracer_SetTracer");
  }
  setArenasWrapped(true);
  wrap<kMemoryDomain>(get, set);
  wrap<kObjectDomain>(get, set);
}

void resampleObjects() { points = {}; }

void unwrapPythonObjects() {
  AccessAllocator get = nullptr;
  AccessAllocator set = nullptr;
  if (wrappedMallocs[kObjectDomain] == nullptr || load(python.layout) == nullptr) return;
  filter = {};
  if (!bind(get, python.file, "PyMem_GetAllocator") || !bind(set, python.file, "PyMem_SetAllocator")) return;
  for (const int domain : {kMemoryDomain, kObjectDomain}) {
    PythonAllocator current{};
    get(domain, &current);
    if (current.malloc != wrappedMallocs[domain]) return;
  }
  for (const int domain : {kMemoryDomain, kObjectDomain})
    set(domain, &originals[domain]), wrappedMallocs[domain] = nullptr;
  setArenasWrapped(false);
  store(isDecided, false);
}

}  // namespace tidemark
