#include "cuda/hooks/libraries.h"

#include "core/loader/redirect.h"
#include "cuda/events/thread.h"
#include "cuda/hooks/loader.h"
#include "cuda/hooks/thunks.h"

namespace tidemark::cuda {
namespace {

struct Hook {
  char* name;
  void** slot;  // Of an import, or null.
  void* real;
};

Hook hooks[TM_THUNKS];
unsigned hookCount;
uint64_t loadsSeen;
uint32_t lastLibraryCall;

void* thunk(unsigned index) { return tidemarkThunks + index * TM_THUNK_BYTES; }

bool isThunk(const void* address) { return address >= thunk(0) && address < thunk(TM_THUNKS); }

void write(EventLog& eventLog, const Thread& thread, api::Stack stack, uint64_t endNs) {
  if (!eventLog.gate.admits(thread.libraryStartNs)) return;
  const Ref origin = thread.causeWith(eventLog, stack).origin;
  const CudaLibraryCallRecord event{{}, origin, thread.libraryCall, thread.index, thread.libraryStartNs, endNs};
  eventLog.hostEvents.add(event, event.startNs);
  eventLog.count(totalOf(CudaTotalKind::LibraryCall, thread.libraryFunction, origin, endNs - event.startNs));
}

// `name` is a function's, or with `skipped` 3 a file's.
bool isTraced(const char* name, size_t skipped) {
  if (strnlen(name, skipped) < skipped) return false;
  return (settings.cublas && startsWith(name + skipped, "cublas")) ||
         (settings.cudnn && startsWith(name + skipped, "cudnn"));
}

// Returns the thunk that stands in for `real`, or 0 if its calls are not to be seen.
uintptr_t addHook(const char* symbol, void** slot, void* real) {
  if (!isTraced(symbol, 0) || real == nullptr || isThunk(real)) return 0;
  const PlainName name(symbol);
  if (matchesAny(settings.calls.exclude, name.text)) return 0;
  if (hookCount == TM_THUNKS) {
    api::notice("cuda-library-calls", "some calls of cuBLAS and cuDNN are missing: the program imports too many");
    return 0;
  }
  hooks[hookCount] = {strdup(name.text), slot, real};
  return reinterpret_cast<uintptr_t>(thunk(hookCount++));
}

void hookImports(const LoadedFile& file) {
  forEachImport(file, [&file](const char* symbol, void** slot) {
    if (const uintptr_t hook = addHook(symbol, slot, *slot)) overwrite(file, reinterpret_cast<uintptr_t*>(slot), hook);
  });
}

// cuBLASLt also exports what only cuBLAS calls, with parameters that no thunk is known to fit.
bool isPublic(const char* symbol) {
  return !startsWith(symbol, "cublasLt") || startsWith(symbol, "cublasLtMat") ||
         strcmp(symbol, "cublasLtCreate") == 0 || strcmp(symbol, "cublasLtDestroy") == 0;
}

void hookExports(const LoadedFile& file) {
  const uintptr_t base = file.map()->l_addr;
  forEachExport(file, [&](const char* name, Elf64_Sym& symbol) {
    const uintptr_t hook = isPublic(name) ? addHook(name, nullptr, reinterpret_cast<void*>(base + symbol.st_value)) : 0;
    if (hook != 0) overwrite(file, &symbol.st_value, hook - base);
  });
}

// cuDNN passes its calls on to parts such as libcudnn_ops.
bool isLibrary(const char* path) {
  const char* name = baseName(path);
  return startsWith(name, "lib") && isTraced(name, strlen("lib")) && !startsWith(name, "libcudnn_");
}

// The libraries' calls of each other are their own affair.
bool usesLibrary(const LoadedFile& file) {
  const char* own = baseName(file.map()->l_name);
  if (!file || startsWith(own, "libcublas") || startsWith(own, "libcudnn")) return false;
  for (const Elf64_Dyn* entry = file.map()->l_ld; entry != nullptr && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag != DT_NEEDED) continue;
    if (isTraced(baseName(file.dynamicTable<const char>(DT_STRTAB) + entry->d_un.d_val), strlen("lib"))) return true;
  }
  return false;
}

void hookModules() {
  for (const link_map* map = firstLinkMap(); map != nullptr; map = map->l_next) {
    const LoadedFile file(map);
    if (usesLibrary(file)) hookImports(file);
    if (file && isLibrary(map->l_name)) hookExports(file);
  }
}

void onLoaded(const char* path) {
  if (!isLibrary(path)) return;
  const KeepErrno keep;
  const api::Unrecorded unrecorded;
  hookLibraryUsers();
}

}  // namespace

void hookLibraryUsers() {
  if (!settings.cublas && !settings.cudnn) return;
  if (countLoads() != load(loadsSeen)) store(loadsSeen, whileModulesAreWhole(hookModules));
}

void watchForLibraries() {
  if (settings.cublas || settings.cudnn) api::watchLoads(onLoaded);
}

extern "C" ThunkTarget tidemarkEnterLibrary(unsigned index) {
  const Hook& hook = hooks[index];
  const Entry entry;
  if (!entry || entry.thread().libraryCall != 0) return {load(hook.real), false};
  Thread& thread = entry.thread();
  thread.libraryFunction = entry.write()->text(hook.name);
  thread.libraryCall = atomicAdd(lastLibraryCall, 1);
  thread.libraryStartNs = kernel::monotonicNs();
  return {load(hook.real), true};
}

extern "C" void tidemarkLeaveLibrary(unsigned index, bool outermost) {
  const uint64_t endNs = kernel::monotonicNs();
  Hook& hook = hooks[index];
  void* bound = hook.slot != nullptr ? load(*hook.slot) : nullptr;
  if (bound != nullptr && !isThunk(bound)) {  // The loader has just resolved a lazy import.
    store(hook.real, bound);
    store(*hook.slot, thunk(index));
  }
  const Entry entry;
  if (!entry || !outermost) return;
  Thread& thread = entry.thread();
  const api::Stack stack = (settings.backtrace & kKernelCall) != 0 ? api::currentStack() : api::Stack{};
  write(*entry.write(), thread, stack, endNs);
  thread.libraryCall = 0;
  thread.libraryFunction = 0;
}

}  // namespace tidemark::cuda
