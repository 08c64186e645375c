// many_stacks THREADS STACKS EACH: every one of STACKS stacks allocates EACH blocks, and the threads share the work.
// Each thread passes through the stacks in turn. The blocks of stack N have 16 + N % 256 bytes.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum { kLevels = 10, kLive = 64, kMostThreads = 1024 };

static long threads, stacks, each;
static pthread_barrier_t start;

// Each base-4 digit of `path` chooses one of four calls.
static __attribute__((noinline)) void descend(int levels, long path, size_t bytes, void* volatile* slot) {
  if (levels == 0) {
    *slot = malloc(bytes);
    return;
  }
#define CALL(digit)                             \
  case digit:                                   \
    descend(levels - 1, path / 4, bytes, slot); \
    __asm__ volatile("# " #digit);              \
    break;
  switch (path % 4) { CALL(0) CALL(1) CALL(2) CALL(3) }
}

static void* work(void* number) {
  void* volatile live[kLive] = {0};
  const long thread = (intptr_t)number;
  const long end = stacks * each * (thread + 1) / threads;
  pthread_barrier_wait(&start);
  for (long turn = stacks * each * thread / threads; turn < end; turn++) {
    free(live[turn % kLive]);
    descend(kLevels, turn % stacks, 16 + (size_t)(turn % stacks % 256), &live[turn % kLive]);
  }
  for (int slot = 0; slot < kLive; slot++) free(live[slot]);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  threads = atol(argv[1]);
  stacks = atol(argv[2]);
  each = atol(argv[3]);
  if (threads > kMostThreads || stacks > 1L << 2 * kLevels) return 2;
  pthread_t started[kMostThreads];
  pthread_barrier_init(&start, NULL, (unsigned)threads);
  for (long thread = 0; thread < threads; thread++) {
    if (pthread_create(&started[thread], NULL, work, (void*)(intptr_t)thread) != 0) return 1;
  }
  for (long thread = 0; thread < threads; thread++) pthread_join(started[thread], NULL);
}
