/* Uses all of tidemark.h. */
#include "../cases/case.h"

#include <tidemark.h>

static char arena[4096];
static size_t used;

NOINLINE void* arena_take(size_t bytes) {
  void* block = used + bytes <= sizeof arena ? arena + used : NULL;
  tidemark_alloc(block, block ? (used += bytes, bytes) : bytes);
  return block;
}

NOINLINE void* work(void) { return keep(malloc(1000)); }

int main(void) {
  void* blocks[40];
  tidemark_phase("set-up");
  REPEAT(40) blocks[i] = arena_take(i % 2 + 1); /* One byte apart. */
  REPEAT(10) tidemark_free(blocks[i]);
  CHECK(used == 60 && !arena_take(5000));
  tidemark_alloc((void*)0xfedcba9876543210, 1 << 20); /* A handle. */
  tidemark_free((void*)0xfedcba9876543210);
  void* early = work();
  tidemark_phase("solve");
  REPEAT(2) work();
  tidemark_pause();
  tidemark_pause();
  tidemark_resume();
  REPEAT(50) work();
  free(early);
  tidemark_resume();
  tidemark_phase(NULL);
  REPEAT(4) work();
  CHECK(dlerror() == NULL);
}
