// The functions that jemalloc, tcmalloc and mimalloc offer beside the malloc family.
#include <initializer_list>
#include <utility>

#include "core/loader/redirect.h"
#include "heap/hooks.h"

namespace tidemark {
namespace {

// A shape is the kind of function, then a letter for each argument:
//   a  returns a new block     r  returns `p` resized    f  frees `p`
//   o  stores a new block through its first argument     x  resizes `p` in place, and returns its size
//   d  returns a new string    R  as r, but frees `p` when it fails
//   p  the old block           s  a factor of the size   -  anything else
struct Function {
  const char* name;
  const char* shape;
};

// clang-format off
constexpr Function kFunctions[] = {
    {"mallocx", "as"}, {"rallocx", "rps"}, {"xallocx", "xps"}, {"dallocx", "fp"}, {"sdallocx", "fp"},
    {"je_malloc", "as"}, {"je_calloc", "ass"}, {"je_realloc", "rps"}, {"je_free", "fp"},
    {"je_posix_memalign", "o--s"}, {"je_aligned_alloc", "a-s"}, {"je_mallocx", "as"}, {"je_rallocx", "rps"},
    {"je_xallocx", "xps"}, {"je_dallocx", "fp"}, {"je_sdallocx", "fp"},
    {"free_sized", "fp"}, {"free_aligned_sized", "fp"},

    {"tc_malloc", "as"}, {"tc_malloc_skip_new_handler", "as"}, {"tc_calloc", "ass"}, {"tc_realloc", "rps"},
    {"tc_memalign", "a-s"}, {"tc_posix_memalign", "o--s"}, {"tc_valloc", "as"}, {"tc_pvalloc", "as"},
    {"tc_free", "fp"}, {"tc_free_sized", "fp"}, {"tc_cfree", "fp"},
    {"tc_new", "as"}, {"tc_newarray", "as"}, {"tc_new_nothrow", "as"}, {"tc_newarray_nothrow", "as"},
    {"tc_new_aligned", "as"}, {"tc_newarray_aligned", "as"}, {"tc_new_aligned_nothrow", "as"},
    {"tc_newarray_aligned_nothrow", "as"}, {"tc_delete", "fp"}, {"tc_deletearray", "fp"}, {"tc_delete_sized", "fp"},
    {"tc_deletearray_sized", "fp"}, {"tc_delete_nothrow", "fp"}, {"tc_deletearray_nothrow", "fp"},
    {"tc_delete_aligned", "fp"}, {"tc_deletearray_aligned", "fp"}, {"tc_delete_sized_aligned", "fp"},
    {"tc_deletearray_sized_aligned", "fp"}, {"tc_delete_aligned_nothrow", "fp"},
    {"tc_deletearray_aligned_nothrow", "fp"},

    {"mi_malloc", "as"}, {"mi_zalloc", "as"}, {"mi_calloc", "ass"}, {"mi_mallocn", "ass"}, {"mi_malloc_small", "as"},
    {"mi_zalloc_small", "as"}, {"mi_malloc_aligned", "as"}, {"mi_malloc_aligned_at", "as"}, {"mi_zalloc_aligned", "as"},
    {"mi_zalloc_aligned_at", "as"}, {"mi_calloc_aligned", "ass"}, {"mi_calloc_aligned_at", "ass"},
    {"mi_memalign", "a-s"}, {"mi_aligned_alloc", "a-s"}, {"mi_posix_memalign", "o--s"}, {"mi_valloc", "as"},
    {"mi_pvalloc", "as"}, {"mi_realloc", "rps"}, {"mi_reallocn", "rpss"}, {"mi_reallocf", "Rps"},
    {"mi_reallocarray", "rpss"}, {"mi_rezalloc", "rps"}, {"mi_recalloc", "rpss"}, {"mi_realloc_aligned", "rps"},
    {"mi_realloc_aligned_at", "rps"}, {"mi_rezalloc_aligned", "rps"}, {"mi_recalloc_aligned", "rpss"},
    {"mi_expand", "rps"}, {"mi_strdup", "d"}, {"mi_strndup", "d"}, {"mi_free", "fp"}, {"mi_cfree", "fp"},
    {"mi_free_size", "fp"}, {"mi_free_aligned", "fp"}, {"mi_free_size_aligned", "fp"},
    {"mi_new", "as"}, {"mi_new_nothrow", "as"}, {"mi_new_aligned", "as"}, {"mi_new_aligned_nothrow", "as"},
    {"mi_new_n", "ass"}, {"mi_new_realloc", "rps"}, {"mi_new_reallocn", "rpss"},
    {"mi_heap_malloc", "a-s"}, {"mi_heap_zalloc", "a-s"}, {"mi_heap_calloc", "a-ss"}, {"mi_heap_mallocn", "a-ss"},
    {"mi_heap_malloc_small", "a-s"}, {"mi_heap_malloc_aligned", "a-s"}, {"mi_heap_malloc_aligned_at", "a-s"},
    {"mi_heap_zalloc_aligned", "a-s"}, {"mi_heap_calloc_aligned", "a-ss"}, {"mi_heap_realloc", "r-ps"},
    {"mi_heap_reallocn", "r-pss"}, {"mi_heap_reallocf", "R-ps"}, {"mi_heap_rezalloc", "r-ps"},
    {"mi_heap_recalloc", "r-pss"}, {"mi_heap_realloc_aligned", "r-ps"}, {"mi_heap_strdup", "d"},
    {"mi_heap_strndup", "d"},
    // mimalloc replaces these too, and they do not call malloc.
    {"strdup", "d"}, {"strndup", "d"},
};
// clang-format on

constexpr size_t kCount = sizeof kFunctions / sizeof *kFunctions;

struct Arguments {
  uintptr_t values[6];
};
using Hook = uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

Hook originals[kCount];

TM_NOINLINE uintptr_t record(size_t index, const Arguments& arguments, const Registers& caller) {
  const uintptr_t* values = arguments.values;
  const char* shape = kFunctions[index].shape;
  void* old = nullptr;
  size_t bytes = 1;
  for (size_t i = 0; shape[i + 1] != 0; i++) {
    if (shape[i + 1] == 'p') old = reinterpret_cast<void*>(values[i]);
    if (shape[i + 1] == 's' && __builtin_mul_overflow(bytes, values[i], &bytes)) bytes = SIZE_MAX;
  }
  uintptr_t result = 0;
  const auto call = [&] {
    result = originals[index](values[0], values[1], values[2], values[3], values[4], values[5]);
    if (shape[0] == 'o') return static_cast<int>(result) == 0 ? *reinterpret_cast<void**>(values[0]) : nullptr;
    if (shape[0] == 'x') return result >= bytes ? old : nullptr;
    return reinterpret_cast<void*>(result);
  };

  if (InAllocator::isInnerCall(caller.pc)) {
    call();
  } else if (shape[0] == 'f') {
    freeWith(Call::Free, old, caller.pc, [&] { call(); });
  } else if (shape[0] == 'd') {
    void* text = (InAllocator(0, 0), call());
    bytes = text != nullptr ? strlen(static_cast<char*>(text)) + 1 : 0;
    if (!skipsAllocation(bytes)) noteAllocation(text, {bytes, weightOf(bytes), Call::Malloc}, caller);
  } else if (shape[0] == 'a' || shape[0] == 'o') {
    skipsAllocation(bytes) ? call() : allocateWith(Call::Malloc, bytes, caller, call);
  } else {
    hookLocal.expectsFailure = shape[0] == 'x';  // Not to grow in place is no lack of memory.
    if (reallocateWith(old, bytes, caller, call) == nullptr && shape[0] == 'R') noteFree(old, Call::Free);
    hookLocal.expectsFailure = false;
  }
  return result;
}

template <size_t Index>
uintptr_t hook(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) {
  return record(Index, {{a, b, c, d, e, f}}, TM_CALLER);
}

template <size_t... Index>
bool redirectIn(const LoadedFile& file, std::index_sequence<Index...> /*indexes*/) {
  static constexpr Hook kHooks[] = {hook<Index>...};
  static Redirection found[kCount];
  size_t count = 0;
  for (size_t i = 0; i < kCount; i++) {
    void* original = originals[i] == nullptr ? file.find(kFunctions[i].name) : nullptr;
    if (original == nullptr) continue;
    originals[i] = reinterpret_cast<Hook>(original);
    found[count++] = {kFunctions[i].name, original, reinterpret_cast<void*>(kHooks[i])};
  }
  addAllocatorCode(file);
  return redirectLookups(file, found, count) && redirectBindings(file, found, count);
}

}  // namespace

bool redirectAllocatorApis() {
  bool done = true;
  for (const char* name : {"mallocx", "je_mallocx", "tc_malloc", "mi_malloc"}) {
    const LoadedFile file = definerOf(name, firstLinkMap());
    // The executable's calls to its own functions cannot be redirected.
    if (file && file.map() != firstLinkMap()) done &= redirectIn(file, std::make_index_sequence<kCount>());
  }
  return done;
}

}  // namespace tidemark
