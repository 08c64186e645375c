// Hooks the functions that jemalloc, tcmalloc, mimalloc and OpenMP offer beside the malloc family.
#include <wchar.h>

#include <utility>

#include "core/api.h"
#include "core/loader/redirect.h"
#include "core/text_buffer.h"
#include "heap/allocator_functions.h"
#include "heap/bulk_frees.h"
#include "heap/hooks.h"

namespace tidemark {
namespace {

constexpr size_t kCount = sizeof kAllocatorFunctions / sizeof *kAllocatorFunctions;

// A function by which each allocator is known, and how its library's name begins.
struct Family {
  const char* function;
  const char* library;  // Null for a runtime that most programs load for other ends: it causes no warning.
};
constexpr Family kFamilies[] = {{"mallocx", "libjemalloc"},
                                {"je_mallocx", "libjemalloc"},
                                {"tc_malloc", "libtcmalloc"},
                                {"mi_malloc", "libmimalloc"},
                                {"__kmpc_alloc", nullptr}};

struct Arguments {
  uintptr_t values[6];
};
using Hook = uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

Hook originals[kCount];
LoadedFile owners[kCount];
bool started;

// The size of a string is known only afterwards.
template <class Real>
void recordString(char kind, const Registers& caller, Real call) {
  // realpath takes a block from libc, which mimalloc frees by an inner call.
  void* text = kind == 'n' ? (api::Unrecorded(), InAllocator(0, 0), call()) : (InAllocator(0, 0), call());
  if (text == nullptr) return;
  const size_t bytes =
      kind == 'w' ? (wcslen(static_cast<wchar_t*>(text)) + 1) * sizeof(wchar_t) : strlen(static_cast<char*>(text)) + 1;
  if (!skipsAllocation(bytes)) noteAllocation(text, {bytes, weightOf(bytes), Call::Malloc}, caller);
}

template <class Real>
void recordResize(char kind, void* old, size_t bytes, const Registers& caller, Real call) {
  hookLocal.expectsFailure = kind == 'x' || kind == 'e';  // Not to grow in place is no lack of memory.
  bool isFreed = false;
  reallocateWith(old, bytes, caller, [&]() -> void* {
    void* block = isFreed ? nullptr : call();  // There can be no second try with a block that is gone.
    isFreed = kind == 'R' && block == nullptr;
    return block;
  });
  if (isFreed) noteFree(old, Call::Free);
  hookLocal.expectsFailure = false;
}

TM_NOINLINE uintptr_t record(size_t index, const Arguments& arguments, const Registers& caller) {
  const uintptr_t* values = arguments.values;
  const char* shape = kAllocatorFunctions[index].shape;
  const char kind = shape[0];
  auto* const stored = reinterpret_cast<void**>(values[0]);
  void* old = kind == 'O' && stored != nullptr ? *stored : nullptr;
  size_t bytes = 1;
  for (size_t i = 0; shape[i + 1] != 0; i++) {
    if (shape[i + 1] == 'p') old = reinterpret_cast<void*>(values[i]);
    if (shape[i + 1] == 's' && __builtin_mul_overflow(bytes, values[i], &bytes)) bytes = SIZE_MAX;
  }
  uintptr_t result = 0;
  const auto call = [&] {
    result = originals[index](values[0], values[1], values[2], values[3], values[4], values[5]);
    if (kind == 'o' || kind == 'O' || kind == 'D') {
      return static_cast<int>(result) == 0 && stored != nullptr ? *stored : nullptr;
    }
    if (kind == 'x') return result >= bytes ? old : nullptr;
    return reinterpret_cast<void*>(result);
  };

  if (InAllocator::isInnerCall(caller.pc) || (kind == 'n' && old != nullptr)) return call(), result;
  const LoadedFile& owner = owners[index];
  switch (kind) {
    case 'a':
    case 'o':
      skipsAllocation(bytes) ? call() : allocateWith(Call::Malloc, bytes, caller, call);
      break;
    case 'f':
      freeWith(Call::Free, old, caller.pc, [&] { call(); });
      break;
    case 'd':
    case 'D':
    case 'w':
    case 'n':
      recordString(kind, caller, call);
      break;
    case 'h':
      noteHeapDestroyed(owner, old);
      call();
      break;
    case 'c':
    case 'C': {
      const bool dropsBlocks = kind == 'c'
                                   ? resetsLiveArena(owner, reinterpret_cast<const char*>(values[0]))
                                   : resetsLiveArena(owner, reinterpret_cast<const size_t*>(values[0]), values[1]);
      call();
      if (dropsBlocks && static_cast<int>(result) == 0) noteArenaReset();
      break;
    }
    default:
      recordResize(kind, old, bytes, caller, call);
  }
  return result;
}

template <size_t Index>
uintptr_t hook(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) {
  return record(Index, {{a, b, c, d, e, f}}, TM_CALLER);
}

template <size_t... Index>
void* hookAt(size_t index, std::index_sequence<Index...> /*indexes*/) {
  static constexpr Hook kHooks[] = {hook<Index>...};
  return reinterpret_cast<void*>(kHooks[index]);
}

// Returns false if a function stays unhooked. Each hook serves one library, until that is unloaded.
bool redirectIn(const LoadedFile& file, bool isLoadedLater) {
  static Redirection found[kCount];
  size_t count = 0;
  bool isWhole = true;
  for (size_t i = 0; i < kCount; i++) {
    const AllocatorFunction& function = kAllocatorFunctions[i];
    void* ours = hookAt(i, std::make_index_sequence<kCount>());
    void* original = isLoadedLater || !function.isExported ? file.find(function.name) : nullptr;
    if (original == nullptr || original == ours) continue;
    const auto earlier = reinterpret_cast<uintptr_t>(originals[i]);
    if (earlier != 0 && LoadedFile::containing(earlier).find(function.name) == ours) {
      isWhole &= !isLoadedLater;  // At the start, lookups end at the earlier library.
      continue;
    }
    originals[i] = reinterpret_cast<Hook>(original);
    owners[i] = file;
    found[count++] = {function.name, original, ours};
  }
  addAllocatorCode(file);
  return redirectLookups(file, found, count) && redirectBindings(file, found, count) && isWhole;
}

bool isHooked(const LoadedFile& file, const Family& family) {
  return real.collector.contains(reinterpret_cast<uintptr_t>(file.find(family.function)));
}

void warnOfUnseen(const char* path, const char* cause) {
  char message[1024];
  notice("unseen-allocator", TextBuffer(message).add(path).add(cause).text());
}

}  // namespace

bool redirectAllocatorApis() {
  bool done = true;
  for (const Family& family : kFamilies) {
    const LoadedFile file = definerOf(family.function, firstLinkMap());
    // The executable's calls to its own functions cannot be redirected.
    if (file && file.map() != firstLinkMap()) done &= redirectIn(file, false);
  }
  store(started, true);
  return done;
}

// It runs under the loader's lock, before the constructors of `map` and of the libraries that need it.
void redirectIfAllocator(const link_map* map) {
  if (!load(started) || map == firstLinkMap() || map == real.file.map()) return;
  const KeepErrno keep;
  for (AddressRange& code : real.code) {
    const bool isUnloaded = code.contains(reinterpret_cast<uintptr_t>(map->l_ld));
    if (isUnloaded) code = {};
  }
  for (const Family& family : kFamilies) {
    const LoadedFile file = definerOf(family.function, map);
    if (!file || file.map() != map) continue;
    if (isHooked(file, family)) return addAllocatorCode(file);
    if (family.library == nullptr) return (void)redirectIn(file, true);
    // Such a library's own calls pass the hooks by, and only its mappings show them.
    if (!startsWith(baseName(map->l_name), family.library)) {
      return warnOfUnseen(map->l_name, " has an allocator built in, whose blocks show only as mappings, in `mmap`");
    }
    if (redirectIn(file, true)) return;
    return warnOfUnseen(map->l_name,
                        " was loaded by dlopen and not all its functions could be hooked, so the blocks that they "
                        "serve were not seen; load one allocator only, or preload it");
  }
}

}  // namespace tidemark
