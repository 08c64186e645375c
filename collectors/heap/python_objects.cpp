// `--trace python-objects`: the blocks of CPython's small-object allocator, in the `custom` space.
#include "core/process/startup.h"
#include "heap/hooks.h"

namespace tidemark {
namespace {

// PyMemAllocatorEx
struct PythonAllocator {
  void* context;
  void* (*malloc)(void* context, size_t bytes);
  void* (*calloc)(void* context, size_t count, size_t size);
  void* (*realloc)(void* context, void* old, size_t bytes);
  void (*free)(void* context, void* block);
};

constexpr int kMemoryDomain = 1;  // PYMEM_DOMAIN_MEM
constexpr int kObjectDomain = 2;
constexpr size_t kLargestSmallObject = 512;  // Larger ones go to malloc, and are seen there.

PythonAllocator originals[3];
bool wrapped;

TM_INLINE void* noted(void* block, size_t bytes, const Registers& caller) {
  if (block != nullptr && bytes != 0 && bytes <= kLargestSmallObject) noteCustomAllocation(block, bytes, caller);
  return block;
}

// They keep the original context, since a call may already have read it.
template <int Domain>
struct Wrapper {
  static void* malloc(void* context, size_t bytes) {
    return noted(originals[Domain].malloc(context, bytes), bytes, TM_CALLER);
  }
  static void* calloc(void* context, size_t count, size_t size) {
    return noted(originals[Domain].calloc(context, count, size), count * size, TM_CALLER);
  }
  static void* realloc(void* context, void* old, size_t bytes) {
    void* block = originals[Domain].realloc(context, old, bytes);
    if (block != nullptr && old != nullptr) noteCustomFree(old);  // The GIL keeps the address from other threads.
    return noted(block, bytes, TM_CALLER);
  }
  static void free(void* context, void* block) {
    if (block != nullptr) noteCustomFree(block);
    originals[Domain].free(context, block);
  }

  static void install(void (*get)(int, PythonAllocator*), void (*set)(int, PythonAllocator*)) {
    get(Domain, &originals[Domain]);
    PythonAllocator wrapper{originals[Domain].context, malloc, calloc, realloc, free};
    set(Domain, &wrapper);
  }
};

}  // namespace

// Once Python code runs, the interpreter has chosen its allocators.
void onPythonRunning() {
  watchPython();
  if (!settings.pythonObjects || load(wrapped)) return;
  using Access = void (*)(int, PythonAllocator*);
  const auto holdsGil = reinterpret_cast<int (*)()>(python.file.find("PyGILState_Check"));
  const auto get = reinterpret_cast<Access>(python.file.find("PyMem_GetAllocator"));
  const auto set = reinterpret_cast<Access>(python.file.find("PyMem_SetAllocator"));
  if (holdsGil == nullptr || get == nullptr || set == nullptr || holdsGil() == 0 || exchange(wrapped, true)) return;
  Wrapper<kMemoryDomain>::install(get, set);
  Wrapper<kObjectDomain>::install(get, set);
}

}  // namespace tidemark
