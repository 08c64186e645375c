/* The own functions of jemalloc, tcmalloc or mimalloc, whichever is linked. Each caller makes 3 blocks and frees 2. */
#include "../cases/case.h"

#include <dlfcn.h>
#include <string.h>

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>
#define ALLOCATE(bytes) mallocx(bytes, MALLOCX_ZERO)
#define RESIZE(block, bytes) rallocx(block, bytes, 0)
#define RELEASE(block) dallocx(block, 0)
#define NAME "mallocx"
#elif defined(TCMALLOC)
#include <gperftools/tcmalloc.h>
#define ALLOCATE(bytes) tc_calloc(2, (bytes) / 2)
#define RESIZE tc_realloc
#define RELEASE tc_free
#define NAME "tc_malloc"
#else
#include <mimalloc.h>
#define ALLOCATE(bytes) mi_heap_malloc_aligned(mi_heap_get_default(), bytes, 64)
#define RESIZE mi_realloc
#define RELEASE mi_free
#define NAME "mi_malloc"
#endif

NOINLINE void* own_api(void) { return keep(ALLOCATE(100)); }
NOINLINE void* resized(void) { return keep(RESIZE(keep(ALLOCATE(2)), 200)); }
NOINLINE void* standard(void) { return keep(malloc(300)); }
NOINLINE void* by_lookup(void) { return keep(((void* (*)(size_t, int))dlsym(RTLD_DEFAULT, NAME))(400, 0)); }
NOINLINE void* copied(void) { return keep(strdup("four")); }

int main(void) {
  void* (*const callers[])(void) = {own_api, resized, standard, by_lookup, copied};
  REPEAT(5) {
    RELEASE(callers[i]());
    free(callers[i]());
    callers[i]();
  }
}
