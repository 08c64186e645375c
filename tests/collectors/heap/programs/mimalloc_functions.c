/* Each line of `every_function` makes a block of 48 bytes, or two, by another of mimalloc's functions, and frees it. */
#include "../cases/case.h"

#include <mimalloc.h>

#define TEXT "a text that takes 48 bytes, with its final zero"
#define BYTES (const unsigned char*)TEXT

static int blocks;

#define MADE(block) (blocks++, keep(block))
#define ONE(name, ...) mi_free(MADE(mi_##name(__VA_ARGS__)))
#define BOTH(name, ...) (ONE(name, __VA_ARGS__), ONE(heap_##name, heap, __VA_ARGS__))

NOINLINE void* small(void) { return keep(mi_zalloc(8)); }

NOINLINE void every_function(mi_heap_t* heap) {
  size_t size = 0;
  void* block = NULL;
  BOTH(malloc, 48);
  BOTH(zalloc, 48);
  BOTH(calloc, 6, 8);
  BOTH(mallocn, 6, 8);
  BOTH(malloc_small, 48);
  BOTH(malloc_aligned, 48, 64);
  BOTH(malloc_aligned_at, 48, 64, 8);
  BOTH(zalloc_aligned, 48, 64);
  BOTH(zalloc_aligned_at, 48, 64, 8);
  BOTH(calloc_aligned, 6, 8, 64);
  BOTH(calloc_aligned_at, 6, 8, 64, 8);
  BOTH(strdup, TEXT);
  BOTH(strndup, TEXT, 99);
  BOTH(realloc, small(), 48);
  BOTH(reallocn, small(), 6, 8);
  BOTH(reallocf, small(), 48);
  BOTH(rezalloc, small(), 48);
  BOTH(recalloc, small(), 6, 8);
  BOTH(realloc_aligned, small(), 48, 64);
  BOTH(realloc_aligned_at, small(), 48, 64, 8);
  BOTH(rezalloc_aligned, small(), 48, 64);
  BOTH(rezalloc_aligned_at, small(), 48, 64, 8);
  BOTH(recalloc_aligned, small(), 6, 8, 64);
  BOTH(recalloc_aligned_at, small(), 6, 8, 64, 8);
  ONE(zalloc_small, 48);
  ONE(memalign, 64, 48);
  ONE(aligned_alloc, 16, 48);
  ONE(valloc, 48);
  ONE(pvalloc, 48);
  ONE(new, 48);
  ONE(new_nothrow, 48);
  ONE(new_aligned, 48, 64);
  ONE(new_aligned_nothrow, 48, 64);
  ONE(new_n, 6, 8);
  ONE(new_realloc, small(), 48);
  ONE(new_reallocn, small(), 6, 8);
  ONE(reallocarray, small(), 6, 8);
  ONE(aligned_recalloc, small(), 6, 8, 64);
  ONE(aligned_offset_recalloc, small(), 6, 8, 64, 8);
  ONE(mbsdup, BYTES);
  ONE(heap_alloc_new, heap, 48);
  ONE(heap_alloc_new_n, heap, 6, 8);
  CHECK(mi_posix_memalign(&block, 64, 48) == 0);
  mi_free_size(MADE(block), 48);
  block = small();
  CHECK(mi_reallocarr(&block, 6, 8) == 0);
  mi_cfree(MADE(block));
  CHECK(mi_dupenv_s((char**)&block, &size, "TEXT") == 0);
  mi_free_aligned(MADE(block), 8);
#if MI_MALLOC_VERSION >= 30400
  mi_theap_t* theap = mi_heap_theap(heap);
  ONE(umalloc, 48, &size);
  ONE(ucalloc, 6, 8, &size);
  ONE(urealloc, small(), 48, &size, &size);
  ONE(umalloc_aligned, 48, 64, &size);
  ONE(uzalloc_aligned, 48, 64, &size);
  ONE(umalloc_small, 48, &size);
  ONE(heap_zalloc_small, heap, 48);
  ONE(theap_malloc, theap, 48);
  ONE(theap_zalloc, theap, 48);
  ONE(theap_calloc, theap, 6, 8);
  ONE(theap_malloc_small, theap, 48);
  ONE(theap_zalloc_small, theap, 48);
  ONE(theap_malloc_aligned, theap, 48, 64);
  ONE(theap_realloc, theap, small(), 48);
  ONE(wcsdup, L"eleven long");
  mi_free_small(MADE(mi_malloc_small(48)));
  mi_ufree(MADE(mi_malloc(48)), &size);
#endif
}

NOINLINE void resolve(void) {
  static char buffer[4096];
  mi_free(keep(mi_realpath("/dev/../dev", NULL)));
  CHECK(mi_realpath("/dev", buffer) != NULL);
}

NOINLINE void* fill(mi_heap_t* heap) {
  REPEAT(3000) keep(mi_heap_malloc_aligned(heap, 100, 16 << i % 8));
  keep(mi_heap_malloc_aligned(heap, 100, 64 << 20));
  return keep(mi_heap_malloc(heap, 100 << 20));
}

NOINLINE void* survive(mi_heap_t* heap) { return keep(mi_heap_malloc(heap, 100)); }

int main(void) {
  setenv("TEXT", TEXT, 1);
  mi_heap_t* deleted = mi_heap_new();
  every_function(deleted);
  resolve();
  void* block = survive(deleted);
  CHECK(mi_expand(block, 1 << 20) == NULL);
  mi_heap_t* destroyed = mi_heap_new();
  fill(destroyed);
  mi_heap_destroy(destroyed);
  mi_heap_delete(deleted);
  printf("%d", blocks);
}
