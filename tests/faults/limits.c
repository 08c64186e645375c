/* limits WHAT COUNT: goes past one of the limits in docs/limits.md. */
#include <pthread.h>
#include <string.h>
#include <tidemark.h>

#include "../collectors/heap/cases/case.h"

static int count;

NOINLINE void* descend(int depth) { return depth == 0 ? keep(malloc(777)) : keep(descend(depth - 1)); }
static void* deep(void* unused) { return descend(count) ? unused : NULL; }
NOINLINE void* brief(void* unused) { return free(keep(malloc(10))), unused; }

static void on_thread(void* (*work)(void*), size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  CHECK(pthread_create(&thread, &attributes, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  count = atoi(argv[2]);
  if (strcmp(argv[1], "frames") == 0) on_thread(deep, 1 << 28);
  if (strcmp(argv[1], "threads") == 0) REPEAT(count) on_thread(brief, 1 << 16);
  if (strcmp(argv[1], "sizes") == 0) REPEAT(count) free(keep(malloc(2000 + i)));
  if (strcmp(argv[1], "blocks") == 0) REPEAT(count) free(keep(malloc(1 << 20)));
  if (strcmp(argv[1], "phases") == 0) REPEAT(count) tidemark_phase(i % 2 ? "odd" : "even");
}
