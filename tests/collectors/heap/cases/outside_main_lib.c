/* Its constructor runs before a preloaded library's constructor, its destructor after that one's.
 * Build: gcc -O2 -g -shared -fPIC outside_main_lib.c
 * Truth: library_init 1 x 4004, freed at unload; library_fini 1 x 505, leaked. */
#include "case.h"

static void* table;

NOINLINE __attribute__((constructor)) void library_init(void) { table = keep(malloc(4004)); }

NOINLINE __attribute__((destructor)) void library_fini(void) {
  free(table);
  keep(malloc(505));
}

void library_touch(void) { CHECK(table); }
