/* many_stacks DEPTH: allocates from 2^DEPTH stacks. With a second argument, no descriptor is free meanwhile. */
#include "../cases/case.h"

#include <errno.h>

NOINLINE void branch(int depth) {
  if (depth == 0) {
    free(keep(malloc(24)));
    return;
  }
  branch(depth - 1);
  branch(depth - 1);
  keep(NULL);
}

int main(int argc, char** argv) {
  while (argc > 2 && dup(0) >= 0) continue;
  errno = EDOM;
  branch(atoi(argv[1]));
  CHECK(errno == EDOM);
  puts("done");
}
