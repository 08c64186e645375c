/* Threads map the addresses that another has just left by mremap or munmap. */
#define _GNU_SOURCE
#include "../cases/case.h"

#include <pthread.h>
#include <sys/mman.h>

#define SMALL ((size_t)1 << 16)
#define LARGE ((size_t)1 << 20)

NOINLINE void* first(void) { return keep(mmap(NULL, SMALL, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); }
NOINLINE void* regrown(void* old) { return keep(mremap(old, SMALL, LARGE, MREMAP_MAYMOVE)); }

static void* work(void* unused) {
  REPEAT(3000) CHECK(munmap(regrown(first()), LARGE) == 0);
  return unused;
}

int main(void) {
  pthread_t threads[4];
  REPEAT(4) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
  REPEAT(4) pthread_join(threads[i], NULL);
}
