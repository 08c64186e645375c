#include "cuda/hooks/libraries.h"

#include "core/loader/redirect.h"
#include "cuda/hooks/loader.h"
#include "cuda/hooks/thunks.h"
#include "cuda/journal/thread.h"

namespace tidemark::cuda {
namespace {

struct Hook {
  char* name;
  void** slot;
  void* real;
};

Hook hooks[TM_THUNKS];
unsigned hookCount;
uint64_t loadsSeen;
uint32_t lastLibraryCall;

void* thunk(unsigned index) { return tidemarkThunks + index * TM_THUNK_BYTES; }

bool isThunk(const void* address) { return address >= thunk(0) && address < thunk(TM_THUNKS); }

void write(Journal& journal, const Thread& thread, api::Stack stack, uint64_t endNs) {
  if (!journal.gate.admits(thread.libraryStartNs)) return;
  const Ref origin = thread.causeWith(journal, stack).origin;
  const CudaLibraryCallRecord event{{}, origin, thread.libraryCall, thread.index, thread.libraryStartNs, endNs};
  journal.hostEvents.add(event, event.startNs);
  journal.count(totalOf(CudaTotalKind::LibraryCall, thread.libraryFunction, origin, endNs - event.startNs));
}

// `name` is a function's, or with `skipped` 3 a file's.
bool isTraced(const char* name, size_t skipped) {
  if (strnlen(name, skipped) < skipped) return false;
  return (settings.cublas && startsWith(name + skipped, "cublas")) ||
         (settings.cudnn && startsWith(name + skipped, "cudnn"));
}

void hookImport(const LoadedFile& file, const char* symbol, void** slot) {
  if (!isTraced(symbol, 0) || *slot == nullptr || isThunk(*slot)) return;
  const PlainName name(symbol);
  if (matchesAny(settings.calls.exclude, name.text)) return;
  if (hookCount == TM_THUNKS) {
    return api::notice("cuda-library-calls",
                       "some calls of cuBLAS and cuDNN are missing: the program imports too many");
  }
  hooks[hookCount] = {strdup(name.text), slot, *slot};
  overwrite(file, reinterpret_cast<uintptr_t*>(slot), reinterpret_cast<uintptr_t>(thunk(hookCount++)));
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
    if (!usesLibrary(file)) continue;
    forEachImport(file, [&file](const char* symbol, void** slot) { hookImport(file, symbol, slot); });
  }
}

}  // namespace

void hookLibraryUsers() {
  if (!settings.cublas && !settings.cudnn) return;
  if (countLoads() != load(loadsSeen)) store(loadsSeen, whileModulesAreWhole(hookModules));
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
  if (void* bound = load(*hook.slot); !isThunk(bound)) {  // The loader has just resolved a lazy import.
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
