/* The deepest stack allocates nothing. */
#include "../cases/case.h"

NOINLINE void allocates(void) {
  char buffer[50000];
  free(keep(malloc(1)));
  keep(buffer);
}

NOINLINE void recurses(int depth) {
  char buffer[100];
  if (depth > 1) recurses(depth - 1);
  keep(buffer);
}

int main(void) {
  allocates();
  recurses(20000);
}
