#include "attach/late_hooks.h"

#include <dlfcn.h>
#include <sys/ptrace.h>

#include "attach/malloc_patches.h"
#include "core/loader/bindings.h"
#include "core/loader/jumps.h"
#include "core/stacks/go_stack.h"
#include "heap/allocator_patches.h"
#include "heap/hooks.h"
#include "scan/task.h"

namespace tidemark::attach {
namespace {

uint64_t hookedFiles;  // A hash of the list.
bool wasSampled;
// The files that need no further search for allocators.
uint64_t searched[2048];
size_t searchedCount;

uint64_t keyOf(const link_map* map) {
  return mixHash(hashPair(reinterpret_cast<uintptr_t>(map), map->l_addr), reinterpret_cast<uintptr_t>(map->l_ld));
}

uint64_t hashOfFiles() {
  uint64_t hash = 0;
  for (const link_map* map = firstLinkMap(); map != nullptr; map = load(map->l_next)) hash = mixHash(hash, keyOf(map));
  return hash;
}

// A thread would otherwise skip the rest of its distance to the next sample.
void resetSampling(uintptr_t threadPointer) {
  const uintptr_t points = reinterpret_cast<uintptr_t>(&hookLocal.points) - scan::ownThreadPointer() + threadPointer;
  if (kernel::isReadable(points)) *reinterpret_cast<SamplePoints*>(points) = {};
}

bool writeJumpsAround(const scan::Array<scan::StoppedThread>& stopped) {
  for (const scan::StoppedThread& thread : stopped) {
    if (thread.state != scan::StoppedThread::State::Stopped) continue;
    if (wasSampled) resetSampling(thread.threadPointer);
#ifdef __x86_64__
    const uintptr_t moved = movedAddress(thread.general.rip);
    if (moved != thread.general.rip &&
        kernel::call(SYS_ptrace, PTRACE_POKEUSER, thread.tid, offsetof(user_regs_struct, rip), moved) != 0) {
      return false;
    }
#endif
  }
  atomicRaise<uint32_t>(process.record->peakThreads, stopped.size() + 1);
  return writeJumps();
}

bool stopAndWriteJumps() { return scan::withThreadsStopped(writeJumpsAround); }

// A program asks for a function of a library that it has just loaded, so that is hooked before its first call. This
// must end in a jump, since dlsym looks at its caller.
void* lookUp(void* library, const char* name) {
  tendAttachment(true);
  return TM_NEXT(dlsym)(library, name);
}

bool isOperator(const char* name) { return startsWith(name, "_Zn") || startsWith(name, "_Zd"); }

void listExports() {
  const LoadedFile collector = LoadedFile::collector();
  const auto* symbols = collector.dynamicTable<const Elf64_Sym>(DT_SYMTAB);
  const auto* names = collector.dynamicTable<const char>(DT_STRTAB);
  const auto list = [](const char* name, void* hook) {
    const LoadedFile definer = nextDefiner(name);
    if (!definer || definer.map()->l_ld == _DYNAMIC) return;
    // The C++ runtime's operators call malloc, but an allocator's own may not.
    if (isOperator(name) && !(real.servesNew && definer.map() == real.file.map())) return;
    const Redirection redirection{name, definer.find(name), hook};
    listBindings(definer, &redirection, 1);
  };
  for (size_t i = 0, count = collector.symbolCount(); i < count; i++) {
    const char* name = names + symbols[i].st_name;
    const bool isOwn =
        startsWith(name, "_ZN8tidemark") || startsWith(name, "tidemark_") || strcmp(name, "__gmon_start__") == 0;
    if (symbols[i].st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || isOwn) continue;
    if (!canWriteJumps || !isPatched(name)) list(name, collector.find(name));
  }
  list("dlsym", reinterpret_cast<void*>(lookUp));
}

void searchForAllocators() {
  for (const link_map* map = firstLinkMap(); map != nullptr; map = map->l_next) {
    size_t known = 0;
    while (known < searchedCount && searched[known] != keyOf(map)) known++;
    if (known < searchedCount || !hookAllocatorsOfRunning(map)) continue;
    if (searchedCount < sizeof searched / sizeof *searched) searched[searchedCount++] = keyOf(map);
  }
}

void warnOfUnseen() {
  warnOfGo(LoadedFile(firstLinkMap()));
  for (const link_map* map = firstLinkMap(); map != nullptr; map = map->l_next) {
    if (!startsWith(baseName(map->l_name), "libcuda.so") || !api::tracing("cuda")) continue;
    notice("cuda-untraced",
           "the program uses CUDA, and of its GPU memory only PyTorch's tensors can be traced after it has started; "
           "`tidemark run` traces all of it");
  }
}

void hookFiles(bool isListCurrent) {
  store(hookedFiles, hashOfFiles());
  const size_t room = roomForJumps();
  searchForAllocators();
  if (roomForJumps() != room && !stopAndWriteJumps()) notice("attach-unpatched", "");
  if (!isListCurrent) {
    forgetBindings();
    listExports();
    redirectAllocatorApis();
  }
  if (!bindHooks()) notice("unseen-library", "a library");
  warnOfUnseen();
}

}  // namespace

void installHooks() {
  if (wasSampled) {
    hookLocal.points = {};
    heapSamples = {};
  }
  store(filtersFrees, settings.sampleBytes != 0);
  const bool couldWrite = canWriteJumps;
  const bool isPrepared = prepareMallocPatches();
  canWriteJumps = stopAndWriteJumps();
  if (!canWriteJumps) removeJumps();
  if (!isPrepared || !canWriteJumps) notice("attach-unpatched", "");
  wasSampled = false;
  rehookLinkedAllocators();
  hookFiles(!haveFilesChanged() && couldWrite == canWriteJumps);
}

void removeHooks() {
  wasSampled = settings.sampleBytes != 0;
  removeJumps();
  unbindHooks();
  unhookLinkedAllocators();
}

bool haveFilesChanged() { return load(hookedFiles) != hashOfFiles(); }

void hookNewFiles() {
  if (haveFilesChanged()) hookFiles(false);
}

}  // namespace tidemark::attach
