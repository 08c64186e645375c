/* Holds three blocks in turn, for a fifth of a second each, and prints how long each lived at least and at most. */
#include "../cases/case.h"

#include <time.h>

NOINLINE void* first(void) { return keep(malloc(1000)); }
NOINLINE void* second(void) { return keep(malloc(2000)); }
NOINLINE void* third(void) { return keep(malloc(3000)); }

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void) {
  void* (*const callers[])(void) = {first, second, third};
  REPEAT(3) {
    const long before = now();
    void* block = callers[i]();
    const long after = now();
    usleep(200000);
    const long least = now() - after;
    free(block);
    dprintf(1, "%ld %ld\n", least, now() - before);
  }
}
