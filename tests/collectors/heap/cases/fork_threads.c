/* Forks 20 times while 3 threads allocate; each child frees an inherited block and leaks its own.
 * Build: gcc -O2 -g -pthread fork_threads.c
 * Truth: parent_block 1 x 5000, leaked; thread_churn 60000 x 48, freed; child_leak 200 x 300, leaked. */
#include "case.h"

#include <pthread.h>
#include <sys/wait.h>

static pthread_barrier_t round_start;

NOINLINE void* parent_block(void) { return keep(malloc(5000)); }
NOINLINE void thread_churn(void) { free(keep(malloc(48))); }
NOINLINE void child_leak(void) { keep(malloc(300)); }

static void* worker(void* arg) {
  for (int round = 0; round < 20; round++) {
    pthread_barrier_wait(&round_start);
    REPEAT(1000) thread_churn();
  }
  return arg;
}

int main(void) {
  void* inherited = parent_block();
  pthread_t threads[3];
  pthread_barrier_init(&round_start, NULL, 4);
  REPEAT(3) CHECK(pthread_create(&threads[i], NULL, worker, NULL) == 0);
  for (int round = 0; round < 20; round++) {
    pthread_barrier_wait(&round_start);
    pid_t child = fork();
    if (child == 0) {
      free(inherited);
      REPEAT(10) child_leak();
      exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  REPEAT(3) pthread_join(threads[i], NULL);
}
