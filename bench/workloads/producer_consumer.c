// One thread allocates messages and another frees them. They wait by sleeping, so that waiting costs no CPU time.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kBatches = 4000, kBatchSize = 1000, kQueued = 8 };

static unsigned char* queue[kQueued][kBatchSize];
static sem_t filled;
static sem_t emptied;

static void await(sem_t* semaphore) {
  while (sem_wait(semaphore) != 0) {
  }
}

static void* produce(void* unused) {
  for (int batch = 0; batch < kBatches; batch++) {
    await(&emptied);
    for (int i = 0; i < kBatchSize; i++) {
      const size_t bytes = 24 + i % 11 * 16;
      queue[batch % kQueued][i] = memset(malloc(bytes), i % 256, bytes);
    }
    sem_post(&filled);
  }
  return unused;
}

int main(void) {
  sem_init(&filled, 0, 0);
  sem_init(&emptied, 0, kQueued);
  pthread_t producer;
  pthread_create(&producer, NULL, produce, NULL);
  unsigned long sum = 0;
  for (int batch = 0; batch < kBatches; batch++) {
    await(&filled);
    for (int i = 0; i < kBatchSize; i++) {
      sum += *queue[batch % kQueued][i];
      free(queue[batch % kQueued][i]);
    }
    sem_post(&emptied);
  }
  pthread_join(producer, NULL);
  printf("%lu\n", sum);
  return 0;
}
