/* Anonymous mappings, partly unmapped and moved.
 * Truth: holed_map 1 x 16 MiB, of which 12 MiB stay; large_file_api 1 x 2 MiB, unmapped;
 * moved_map 1 x 1 MiB, which grow_map turns into 8 MiB that stay. */
#include "case.h"

#include <sys/mman.h>

#define MiB ((size_t)1 << 20)
#define ANONYMOUS PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0

NOINLINE char* holed_map(void) { return keep(mmap(NULL, 16 * MiB, ANONYMOUS)); }
NOINLINE void* large_file_api(void) { return keep(mmap64(NULL, 2 * MiB, ANONYMOUS)); }
NOINLINE void* moved_map(void) { return keep(mmap(NULL, MiB, ANONYMOUS)); }
NOINLINE void grow_map(void* old) { CHECK(keep(mremap(old, MiB, 8 * MiB, MREMAP_MAYMOVE)) != MAP_FAILED); }

int main(void) {
  CHECK(munmap(holed_map() + 4 * MiB, 4 * MiB) == 0);
  CHECK(munmap(large_file_api(), 2 * MiB) == 0);
  grow_map(moved_map());
}
