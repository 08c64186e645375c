/* Recurses 50000 frames deep, allocating at every 500th level and at the bottom.
 * Build: gcc -O2 -g deep_recursion.c
 * Truth: on_the_way 100 x 16, freed; at_the_bottom 10 x 777, leaked. */
#include "case.h"

NOINLINE void* on_the_way(void) { return keep(malloc(16)); }
NOINLINE void at_the_bottom(void) { keep(malloc(777)); }

NOINLINE void descend(int depth) {
  if (depth == 0) {
    REPEAT(10) at_the_bottom();
    return;
  }
  void* block = depth % 500 == 0 ? on_the_way() : NULL;
  descend(depth - 1);
  free(keep(block));
}

int main(void) { descend(50000); }
