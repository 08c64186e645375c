/* Small, middling and large blocks, from the main thread and from brief ones. */
#include "../cases/case.h"

#include <pthread.h>

NOINLINE void small_churn(void) { free(keep(malloc(32))); }
NOINLINE void small_leak(void) { keep(malloc(100)); }
NOINLINE void* middling(void* old, size_t bytes) { return keep(realloc(old, bytes)); }
NOINLINE void large(void) { keep(malloc(1 << 20)); }
NOINLINE void* brief_thread(void* unused) {
  REPEAT(10) free(keep(malloc(200)));
  return unused;
}

int main(void) {
  REPEAT(500000) {
    REPEAT(4) small_churn();
    small_leak();
  }
  void* block = NULL;
  REPEAT(20000) block = middling(block, 4000 + i % 2 * 2000);
  REPEAT(3) large();
  REPEAT(4000) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, brief_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
}
