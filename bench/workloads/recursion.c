// recursion DEPTH: allocates one block at each level.
#include <stdlib.h>

static void* volatile block;

static __attribute__((noinline)) void descend(long levels) {
  block = malloc(32);
  if (levels > 1) descend(levels - 1);
  block = NULL;
}

int main(int count, char** words) { descend(count > 1 ? atol(words[1]) : 1); }
