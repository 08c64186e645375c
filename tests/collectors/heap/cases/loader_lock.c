/* One thread holds the loader lock (in a dl_iterate_phdr callback) and wants a mutex; the other holds
 * that mutex and allocates. Safe unless malloc takes the loader lock. Build: gcc -O2 -g -pthread
 * Truth: under_mutex 1 x 700 and under_loader_lock 1 x 900, both leaked. */
#include "case.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static sem_t in_callback;

NOINLINE void under_mutex(void) { keep(malloc(700)); }
NOINLINE void under_loader_lock(void) { keep(malloc(900)); }

static int visit(struct dl_phdr_info* info, size_t size, void* data) {
  (void)info, (void)size, (void)data;
  sem_post(&in_callback);
  pthread_mutex_lock(&registry);
  under_loader_lock();
  pthread_mutex_unlock(&registry);
  return 1;
}

static void* list_modules(void* arg) {
  dl_iterate_phdr(visit, NULL);
  return arg;
}

int main(void) {
  pthread_t thread;
  sem_init(&in_callback, 0, 0);
  pthread_mutex_lock(&registry);
  CHECK(pthread_create(&thread, NULL, list_modules, NULL) == 0);
  sem_wait(&in_callback);
  under_mutex();
  pthread_mutex_unlock(&registry);
  pthread_join(thread, NULL);
}
