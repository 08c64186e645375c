/* Calls each of the rarer entry points twice, checks the alignment and frees one block of the two.
 * Build: g++ -O2 -g -std=c++17 aligned_family.cpp
 * Truth: every via_* function makes 2 allocations of the size it asks for (not rounded); 1 leaks. */
#include "case.h"

#include <cstdint>
#include <malloc.h>
#include <new>

constexpr std::align_val_t wide{256};

NOINLINE void* via_posix_memalign() {
  void* block;
  return posix_memalign(&block, 64, 1001) == 0 ? keep(block) : nullptr;
}
NOINLINE void* via_aligned_alloc() { return keep(aligned_alloc(128, 1280)); }
NOINLINE void* via_memalign() { return keep(memalign(512, 1003)); }
NOINLINE void* via_valloc() { return keep(valloc(1004)); }
NOINLINE void* via_pvalloc() { return keep(pvalloc(65536)); }
NOINLINE void* via_reallocarray() { return keep(reallocarray(nullptr, 7, 11)); }
NOINLINE void* via_aligned_new() { return keep(operator new(1000, wide)); }
NOINLINE void* via_nothrow_new() { return keep(operator new[](1007, std::nothrow)); }
NOINLINE void* via_empty_new() { return keep(operator new(0)); }

static void* twice(void* (*allocate)(), uintptr_t alignment) {
  void* block = nullptr;
  REPEAT(2) CHECK((block = allocate()) && reinterpret_cast<uintptr_t>(block) % alignment == 0);
  return block;
}

int main() {
  free(twice(via_posix_memalign, 64));
  free(twice(via_aligned_alloc, 128));
  free(twice(via_memalign, 512));
  free(twice(via_valloc, 4096));
  free(twice(via_reallocarray, 16));
  operator delete(twice(via_aligned_new, 256), 1000, wide);
  operator delete[](twice(via_nothrow_new, 16));
  operator delete(twice(via_empty_new, 1));
  free(twice(via_pvalloc, 4096));
}
