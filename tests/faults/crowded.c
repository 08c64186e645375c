/*
 * crowded THREADS BLOCKS LAST: under a limit on address space, keeps small blocks, and then takes nearly all that is
 * left natively, in the way that LAST names. With `forever` it keeps blocks until one is refused.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MiB = 1 << 20, kLast = 100 * MiB };

static long blocks;
static volatile int ended;
static void* volatile last;

__attribute__((noinline)) static int keep_blocks(long count) {
  for (long i = 0; i != count; i++) {
    if ((last = malloc(16)) == NULL) return 0;
  }
  return 1;
}

static void* churn(void* unused) {
  while (!ended) {
    void* volatile block = malloc(100);
    free(block);
  }
  return unused;
}

static int start(pthread_t* thread, size_t stack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack);
  return pthread_create(thread, &attributes, churn, NULL) == 0;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  pthread_t threads[8];
  int count = atoi(argv[1]);
  for (int i = 0; i < count; i++) start(&threads[i], MiB / 4);
  void* growing = malloc(MiB);
  blocks = atol(argv[2]);
  int fits = keep_blocks(blocks);
  if (!strcmp(argv[3], "forever")) fits = keep_blocks(-1);
  if (!strcmp(argv[3], "malloc")) fits &= (last = malloc(kLast)) != NULL;
  if (!strcmp(argv[3], "sbrk")) fits &= sbrk(kLast) != MAP_FAILED;
  if (!strcmp(argv[3], "fork")) {
    int status = 0;
    if (fork() == 0) _exit((last = malloc(kLast)) == NULL);
    fits &= wait(&status) > 0 && status == 0;
  }
  if (!strcmp(argv[3], "too-much")) fits &= (last = malloc(4L * kLast)) == NULL && keep_blocks(1);
  if (!strcmp(argv[3], "realloc")) fits &= (last = realloc(growing, kLast)) != NULL;
  if (!strcmp(argv[3], "mmap")) fits &= mmap(0, kLast, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
  if (!strcmp(argv[3], "thread") && (fits &= start(&threads[count], kLast))) count++;
  ended = 1;
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return !fits;
}
