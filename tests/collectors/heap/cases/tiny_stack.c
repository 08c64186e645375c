/* A thread with the smallest allowed stack makes its first allocation with only 4 KiB of it left.
 * Build: gcc -O2 -g -pthread -Wl,-z,now tiny_stack.c
 * Truth: cramped_leak 10 x 333, leaked. */
#include "case.h"

#include <alloca.h>
#include <limits.h>
#include <pthread.h>

static char* stack_low;
static pthread_barrier_t measured;

NOINLINE void cramped_leak(void) { keep(malloc(333)); }

static void* worker(void* arg) {
  pthread_barrier_wait(&measured);
  long spare = (char*)__builtin_frame_address(0) - stack_low - 4096;
  CHECK(spare > 0);
  keep(alloca(spare));
  REPEAT(10) cramped_leak();
  return arg;
}

int main(void) {
  pthread_t thread;
  pthread_attr_t wanted, actual;
  size_t size;
  pthread_barrier_init(&measured, NULL, 2);
  pthread_attr_init(&wanted);
  CHECK(pthread_attr_setstacksize(&wanted, PTHREAD_STACK_MIN) == 0);
  CHECK(pthread_create(&thread, &wanted, worker, NULL) == 0);
  CHECK(pthread_getattr_np(thread, &actual) == 0);
  CHECK(pthread_attr_getstack(&actual, (void**)&stack_low, &size) == 0);
  pthread_barrier_wait(&measured);
  pthread_join(thread, NULL);
}
