// Threads that allocate in their destructors, while being cancelled, and on stacks of their own making.
#include "../cases/case.h"

#include <pthread.h>
#include <stdexcept>
#include <thread>
#include <ucontext.h>

static pthread_key_t key;

// Sets its key again, so that it runs in every round, also after the collector's own destructor.
NOINLINE void key_destructor(void* rounds) {
  keep(malloc(11));
  if (reinterpret_cast<long>(rounds) > 1) pthread_setspecific(key, static_cast<char*>(rounds) - 1);
}

NOINLINE void local_destructor() { keep(malloc(12)); }
struct Local {
  ~Local() { local_destructor(); }
};

// New stacks and sizes make the capture grow, by system calls that libc's wrappers would be cancelled in.
NOINLINE void while_cancelled(int depth) {
  free(keep(malloc(2000 + depth)));
  if (depth > 0) while_cancelled(depth - 1);
  keep(nullptr);
}

static bool survived;
static void* cancelled(void*) {
  pthread_cancel(pthread_self());
  while_cancelled(2999);
  survived = true;
  pthread_testcancel();
  return nullptr;
}

static ucontext_t scheduler, coroutines[2];
NOINLINE void in_coroutine() { keep(malloc(13)); }
NOINLINE void coroutine(int number) {
  for (;;) {
    in_coroutine();
    swapcontext(&coroutines[number], &scheduler);
  }
}

NOINLINE void while_unwinding() { keep(malloc(14)); }
struct Guard {
  ~Guard() { while_unwinding(); }
};
NOINLINE void thrower() {
  const Guard guard;
  throw std::runtime_error("expected");
}

NOINLINE void named_work() { keep(malloc(1000)); }

int main() {
  pthread_key_create(&key, key_destructor);
  REPEAT(20)
  std::thread([] {
    thread_local Local local;
    pthread_setspecific(key, reinterpret_cast<void*>(3));
  }).join();

  pthread_t thread;
  void* result = nullptr;
  pthread_create(&thread, nullptr, cancelled, nullptr);
  pthread_join(thread, &result);
  CHECK(survived && result == PTHREAD_CANCELED);

  REPEAT(2) {
    static char stacks[2][1 << 15];
    getcontext(&coroutines[i]);
    coroutines[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
    makecontext(&coroutines[i], reinterpret_cast<void (*)()>(coroutine), 1, i);
  }
  REPEAT(100) swapcontext(&scheduler, &coroutines[i % 2]);
  std::thread([] { swapcontext(&scheduler, &coroutines[0]); }).join();

  REPEAT(30) {
    try {
      thrower();
    } catch (const std::runtime_error&) {
    }
  }

  std::thread([] {
    REPEAT(5) named_work();
    pthread_setname_np(pthread_self(), "solver");
  }).join();
}
