// Each function that starts with `kept` leaves its blocks reachable in another way. Those with `lost` do not.
#include <malloc.h>
#include <sys/epoll.h>
#include <time.h>
#include <ucontext.h>

#include "scan.h"
#include "tidemark.h"

enum { SIZE = 1000 };
void* volatile global;
char* volatile middle;
void* volatile* volatile guarded;
void* volatile* volatile mapping;
void* volatile* volatile own_break;
void* volatile* volatile padded;
void* volatile untouched;
char* volatile pool;
void* volatile in_pool;
__thread void* volatile of_thread;
volatile int waiting;
ucontext_t main_context, coroutine;

NOINLINE static void kept_by_variables(void) { global = malloc(SIZE), middle = (char*)keep(malloc(SIZE)) + 501; }
NOINLINE static void kept_by_mapping(void) { (mapping = map(4096))[7] = malloc(SIZE); }
NOINLINE static void kept_by_break(void) { (own_break = sbrk(4096))[1] = malloc(SIZE); }
NOINLINE static void kept_untouched(void) { untouched = map((size_t)16 << 30); }

NOINLINE static void kept_past_a_guard(void) {
  guarded = aligned_alloc(4096, 3 * 4096);
  memset((void*)guarded, 0, 3 * 4096);
  guarded[1200] = malloc(SIZE);
  CHECK(!mprotect((char*)guarded + 4096, 4096, PROT_NONE));
}

NOINLINE static void kept_by_epoll(void) {
  int ends[2];
  CHECK(!pipe(ends));
  struct epoll_event event = {EPOLLIN, {.ptr = malloc(SIZE)}};
  close(0);  // The set takes its place.
  CHECK(!epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event));
}

NOINLINE static void kept_by_the_kernel(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = malloc(SIZE)};
  CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !sigaltstack(&(stack_t){malloc(1 << 16), 0, 1 << 16}, NULL));
}

NOINLINE static void kept_in_the_padding(void) {
  padded = calloc(1, 16);
  padded[malloc_usable_size((void*)padded) / sizeof *padded - 1] = malloc(SIZE);
}

NOINLINE static void* kept_by_thread(void* unused) {
  void* in_register = keep(malloc(SIZE));
  of_thread = malloc(SIZE);
  __atomic_add_fetch(&waiting, 1, __ATOMIC_SEQ_CST);
  pause(), keep(unused);
  return in_register;
}

NOINLINE static void* kept_while_running(void* unused) {
  void* in_register = keep(malloc(SIZE));
  __atomic_add_fetch(&waiting, 1, __ATOMIC_SEQ_CST);
  for (;;) in_register = keep(in_register);
  return unused;
}

NOINLINE static void kept_by_coroutine(void) {
  void* volatile local = malloc(SIZE);
  swapcontext(&coroutine, &main_context);
  keep(local);
}

NOINLINE static void kept_as_a_stack(void) {
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){malloc(1 << 16), 0, 1 << 16};
  makecontext(&coroutine, kept_by_coroutine, 0);
  swapcontext(&main_context, &coroutine);
}

NOINLINE static void kept_in_pool(void) { tidemark_alloc(in_pool = (pool = malloc(1 << 16)) + 64, 64); }
NOINLINE static void lost_in_pool(void) { tidemark_alloc(pool + 1024, 64); }
NOINLINE static void lost_mapping(void) { keep(map(8192)); }

NOINLINE static void* lost_child(void) { return keep(calloc(1, SIZE)); }
NOINLINE static void lost_parents(void) {
  for (int i = 0; i < 10; i++) *(void* volatile*)keep(calloc(1, 16)) = lost_child();
}

NOINLINE static void lost_ring(void) {
  void **first = keep(calloc(1, 32)), **last = first;
  for (int i = 0; i < 4; i++) last = *last = keep(calloc(1, 32));
  *last = first;
  keep(first);
}

NOINLINE static void lost_by_free(void) {
  void* volatile* holder = keep(malloc(256));
  holder[20] = malloc(SIZE);
  free((void*)holder);
}

NOINLINE static void* lost_by_thread(void* unused) {
  void* volatile local = malloc(SIZE);
  keep(local);
  return unused;
}

// An allocator's caches and the dead part of a stack remember the latest blocks.
NOINLINE static void forget(void) {
  volatile char zeros[8192];
  for (size_t i = 0; i < sizeof zeros; i++) zeros[i] = 0;
}

int main(void) {
  kept_by_variables(), kept_by_mapping(), kept_by_break(), kept_untouched(), kept_past_a_guard();
  kept_as_a_stack(), kept_in_pool(), kept_by_epoll(), kept_by_the_kernel(), kept_in_the_padding();
  start(kept_by_thread), start(kept_while_running);
  while (waiting < 2) usleep(1000);
  lost_in_pool(), lost_mapping(), lost_parents(), lost_ring(), lost_by_free();
  pthread_join(start(lost_by_thread), NULL);
  forget();
}
