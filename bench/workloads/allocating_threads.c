// One or two threads allocate and free at the same call site. Prints the slower one's CPU time per allocation.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kAllocations = 4000000, kLive = 256 };

static pthread_barrier_t start;

static double threadNs(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

static void* churn(void* result) {
  void* volatile live[kLive] = {0};
  pthread_barrier_wait(&start);
  const double before = threadNs();
  for (int i = 0; i < kAllocations; i++) {
    free(live[i % kLive]);
    live[i % kLive] = malloc(16 + i % 13 * 16);
  }
  *(double*)result = (threadNs() - before) / kAllocations;
  for (int i = 0; i < kLive; i++) free(live[i]);
  return NULL;
}

int main(int count, char** words) {
  const int threadCount = count > 1 && words[1][0] == '2' ? 2 : 1;
  pthread_t threads[2];
  double ns[2] = {0};
  pthread_barrier_init(&start, NULL, threadCount);
  for (int i = 0; i < threadCount; i++) pthread_create(&threads[i], NULL, churn, &ns[i]);
  for (int i = 0; i < threadCount; i++) pthread_join(threads[i], NULL);
  printf("ns %f\n", ns[0] > ns[1] ? ns[0] : ns[1]);
  return 0;
}
