/* Mappings that are reserved, replaced, split and refused. */
#include "../cases/case.h"

#include <fcntl.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)
#define MAP(at, bytes, protection, flags) keep(mmap(at, bytes, protection, MAP_ANONYMOUS | (flags), -1, 0))
#define WRITABLE (PROT_READ | PROT_WRITE)

NOINLINE char* reserve(void) { return MAP(NULL, 1UL << 36, PROT_NONE, MAP_PRIVATE); }
NOINLINE void commit(char* at) { CHECK(mprotect(at, 8 * PAGE, WRITABLE) == 0); }
NOINLINE void replace(char* at) { CHECK(MAP(at, 2 * PAGE, WRITABLE, MAP_PRIVATE | MAP_FIXED) == at); }
NOINLINE char* odd_size(void) { return MAP(NULL, 5000, WRITABLE, MAP_SHARED); }
NOINLINE char* many(void) { return MAP(NULL, PAGE, WRITABLE, MAP_PRIVATE); }
NOINLINE void refused(void) { CHECK(MAP(NULL, 1UL << 60, WRITABLE, MAP_PRIVATE) == MAP_FAILED); }
NOINLINE void of_a_file(void) {
  CHECK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("file", 0), 0) != MAP_FAILED);
}
NOINLINE void of_zeros(void) { keep(mmap(NULL, 3 * PAGE, WRITABLE, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0)); }

int main(void) {
  char* reserved = reserve();
  commit(reserved);
  commit(reserved + 4 * PAGE);
  replace(reserved + PAGE);
  CHECK(munmap(odd_size(), 5000) == 0);
  CHECK(munmap(odd_size(), 1) == 0);
  CHECK(munmap(reserved + 1, PAGE) == -1);
  static char* pages[20000];
  REPEAT(20000) pages[i] = many();
  REPEAT(19000) munmap(pages[i * 7 % 20000], PAGE);
  refused();
  of_a_file();
  of_zeros();
  keep(malloc(1 << 24));
}
