/* Stacks that look alike from the inside, and frames of every kind that the unwinder knows. */
#include "../cases/case.h"

#include <alloca.h>

static unsigned seed = 1;
static unsigned next_random(void) { return (seed = seed * 1103515245 + 12345) >> 16; }
static void descend(int depth);

NOINLINE static void plain(int depth) {
  descend(depth);
  keep(NULL);
}

NOINLINE static void same_size(int depth) {
  descend(depth);
  keep(&seed);
}

NOINLINE static void with_alloca(int depth) {
  keep(alloca(16 + next_random() % 4 * 16));
  descend(depth);
  keep(NULL);
}

NOINLINE static void realigned(int depth) {
  _Alignas(64) char aligned[64];
  keep(aligned);
  keep(alloca(16 + next_random() % 4 * 16));
  descend(depth);
  keep(aligned);
}

NOINLINE static void wide(int depth) {
  char buffer[20000];
  descend(depth);
  keep(buffer);
}

NOINLINE static void descend(int depth) {
  static void (*const kinds[])(int) = {plain, same_size, with_alloca, realigned, wide};
  if (depth > 0) kinds[next_random() % 5](depth - 1);
  if (depth == 0 || next_random() % 4 == 0) free(keep(malloc(8)));
}

int main(void) { REPEAT(100000) descend((int)(next_random() % 6)); }
