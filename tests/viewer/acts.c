// Two acts with a pause between them, which differ in their thread, sizes, lifetimes, resizes and depth of stack.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_US = 300000 };
void* volatile block;

static void churn(int count, size_t bytes) {
  for (int i = 0; i < count; i++) free(block = malloc(bytes));
}

__attribute__((noinline)) static void grow_early(void) {
  block = malloc(100);
  for (size_t i = 1; i <= 30; i++) block = realloc(block, 100 + 10 * i);
  free(block);
}

__attribute__((noinline)) static void grow_late(void) {
  block = malloc(5000);
  for (size_t i = 1; i <= 7; i++) block = realloc(block, 5000 + 1000 * i);
  free(block);
}

__attribute__((noinline)) static void descend(void) {
  volatile char room[200000];
  room[0] = 1;
  churn(1, 48);
  room[1] = room[0];
}

static void* help(void* unused) {
  churn(300, 48);
  usleep(PAUSE_US);
  churn(500, 3000);
  return unused;
}

int main(void) {
  pthread_t helper;
  churn(1000, 48);
  grow_early();
  pthread_create(&helper, NULL, help, NULL);
  pthread_join(helper, NULL);
  churn(200, 3000);
  grow_late();
  descend();
  return 0;
}
