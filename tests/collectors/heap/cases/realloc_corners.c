/* realloc from NULL, in place, moving, to zero and failing; other failed calls; errno left alone.
 * Build: gcc -O2 -g -fno-builtin realloc_corners.c
 * Truth: from_null 3 x 100, 1 leaked; shrink 1 x 40; grow 1 x 1 MiB, leaked; zero_bytes 1 x 0; no more. */
#include "case.h"

#include <errno.h>
#include <stdint.h>

static volatile size_t too_big = PTRDIFF_MAX;

NOINLINE void* from_null(void) { return keep(realloc(NULL, 100)); }
NOINLINE void* shrink(void* block) { return keep(realloc(block, 40)); }
NOINLINE void* grow(void* block) { return keep(realloc(block, 1 << 20)); }
NOINLINE void* to_zero(void* block) { return keep(realloc(block, 0)); }
NOINLINE void* zero_bytes(void) { return keep(malloc(0)); }

NOINLINE void always_fails(void* block) {
  void* untouched = block;
  errno = 0;
  CHECK(!keep(realloc(block, too_big)) && errno == ENOMEM);
  errno = 0;
  CHECK(!keep(malloc(too_big)) && errno == ENOMEM);
  CHECK(!keep(calloc(too_big + 2, 2))); /* the product wraps round to 2 */
  CHECK(posix_memalign(&untouched, 3, 50) == EINVAL);
}

int main(void) {
  errno = EDOM;
  CHECK(grow(shrink(from_null())));
  CHECK(!to_zero(from_null()));
  free(zero_bytes());
  free(NULL);
  CHECK(errno == EDOM);
  always_fails(from_null());
}
