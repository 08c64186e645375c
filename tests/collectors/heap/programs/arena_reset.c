/* Ends a jemalloc arena: by name ("reset"), by "numbers", or once it is "empty". */
#include "../cases/case.h"

#include <jemalloc/jemalloc.h>
#include <string.h>

int main(int count, char** words) {
  CHECK(count == 2);
  unsigned arena = 0;
  size_t size = sizeof arena;
  CHECK(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
  void* block = keep(mallocx(100, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE));
  char name[64];
  snprintf(name, sizeof name, "arena.%u.purge", arena);
  CHECK(mallctl(name, NULL, NULL, NULL, 0) == 0);
  if (strcmp(words[1], "numbers") == 0) {
    size_t numbers[3];
    size = 3;
    CHECK(mallctlnametomib("arena.0.destroy", numbers, &size) == 0);
    numbers[1] = arena;
    return mallctlbymib(numbers, size, NULL, NULL, NULL, 0);
  }
  if (strcmp(words[1], "empty") == 0) dallocx(block, MALLOCX_TCACHE_NONE);
  snprintf(name, sizeof name, "arena.%u.reset", arena);
  return mallctl(name, NULL, NULL, NULL, 0);
}
