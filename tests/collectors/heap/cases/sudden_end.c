/* Ends without running exit handlers, just after allocating, while a second thread is still alive.
 * Build: gcc -O2 -g -pthread -DEND='_exit(7)' (or 'abort()', 'raise(SIGKILL)') sudden_end.c
 * Truth: idle_thread_leak 5 x 2000, leaked; steady_churn 1000 x 32, freed; final_leak 3 x 4096, leaked. */
#include "case.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#ifndef END
#define END abort()
#endif

static sem_t ready;

NOINLINE void idle_thread_leak(void) { keep(malloc(2000)); }
NOINLINE void steady_churn(void) { free(keep(malloc(32))); }
NOINLINE void final_leak(void) { keep(malloc(4096)); }

static void* worker(void* arg) {
  REPEAT(5) idle_thread_leak();
  sem_post(&ready);
  for (;;) pause();
  return arg;
}

int main(void) {
  pthread_t thread;
  sem_init(&ready, 0, 0);
  CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
  sem_wait(&ready);
  REPEAT(1000) steady_churn();
  REPEAT(3) final_leak();
  END;
}
