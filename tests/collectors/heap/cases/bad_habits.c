/* One planted habit in each function. Built with -DCLEAN, only doubling runs, and deserves no finding.
 * Truth: scratch_in_loop is short-lived, one_more_slot grows by a constant step, forgotten_rows leaks. */
#include "case.h"

NOINLINE void scratch_in_loop(void) { free(keep(malloc(800))); }
NOINLINE void* one_more_slot(void* array, size_t slots) { return keep(realloc(array, slots * 512)); }
NOINLINE void forgotten_rows(void) { keep(malloc(100000)); }
NOINLINE void* doubling(void* array, size_t bytes) { return keep(realloc(array, bytes)); }

int main(void) {
  void* array = NULL;
  REPEAT(24) array = doubling(array, (size_t)1 << i);
  free(array);
#ifndef CLEAN
  REPEAT(2000000) scratch_in_loop();
  array = NULL;
  REPEAT(20000) array = one_more_slot(array, i + 1);
  free(array);
  REPEAT(500) forgotten_rows();
#endif
}
