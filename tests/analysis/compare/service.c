// Two versions of one program. With -DLATER its lines and addresses move, one fault is fixed and two are added.
#include <stdlib.h>

#define KEEP(name, bytes) void* volatile name = malloc(bytes) /* NOLINT: a declaration */
enum { kMiB = 1 << 20 };

#ifdef LATER
__attribute__((noinline)) void remember(void) {
  for (int i = 0; i < 300; i++) {
    KEEP(entry, 10000);
    (void)entry;
  }
}
#line 118
#else
#line 100
#endif
__attribute__((noinline)) void forget(void) {
  for (int i = 0; i < 200; i++) {
    KEEP(note, 5000);
    (void)note;
  }
}

__attribute__((noinline)) void solve(size_t gridBytes) {
  KEEP(index, 4096);
#ifdef LATER
  KEEP(halo, 70000);
#endif
  KEEP(grid, gridBytes);
  KEEP(scratch, kMiB);
  free(scratch);
  free(grid);
#ifdef LATER
  free(halo);
#endif
  free(index);
}

int main(void) {
  forget();
#ifdef LATER
  remember();
  solve((size_t)12 * kMiB);
#else
  for (int i = 0; i < 100; i++) {
    KEEP(lost, 20000);
    (void)lost;
  }
  solve((size_t)8 * kMiB);
#endif
}
