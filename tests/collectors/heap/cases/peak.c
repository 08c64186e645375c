/* The peak is neither the end nor the site with the most bytes, and the block that sets it is freed next.
 * Truth: at the peak, kept_table holds 4 MiB and brief_spike 64 MiB; early_buffer and busy_loop hold nothing. */
#include "case.h"

#define MiB ((size_t)1 << 20)

NOINLINE void early_buffer(void) { free(keep(malloc(32 * MiB))); }
NOINLINE void* kept_table(void) { return keep(malloc(4 * MiB)); }
NOINLINE void brief_spike(void) { free(keep(malloc(64 * MiB))); }
NOINLINE void busy_loop(void) { free(keep(malloc(MiB))); }

int main(void) {
  early_buffer();
  void* table = kept_table();
  brief_spike();
  REPEAT(500) busy_loop();
  free(table);
}
