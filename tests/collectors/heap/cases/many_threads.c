/* 1500 short-lived threads one after another, then 600 at once that are still alive when main returns.
 * Build: gcc -O2 -g -pthread many_threads.c
 * Truth: short_lived 1500 x 80, freed by the main thread; still_running 600 x 120, leaked. */
#include "case.h"

#include <pthread.h>
#include <semaphore.h>

static sem_t allocated;

NOINLINE void* short_lived(void* arg) { return (void)arg, keep(malloc(80)); }

NOINLINE void* still_running(void* arg) {
  keep(malloc(120));
  sem_post(&allocated);
  for (;;) pause();
  return arg;
}

int main(void) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 * 1024);
  sem_init(&allocated, 0, 0);
  REPEAT(1500) {
    void* block;
    CHECK(pthread_create(&thread, &small, short_lived, NULL) == 0);
    pthread_join(thread, &block);
    free(block);
  }
  REPEAT(600) CHECK(pthread_create(&thread, &small, still_running, NULL) == 0);
  REPEAT(600) sem_wait(&allocated);
}
