/* Allocates in signal handlers: on an alternate stack, and from a timer that interrupts other allocations. It brings
 * its own malloc (bump_allocator.c), since glibc's is not safe there. With an argument, the handler jumps away. */
#include "../cases/case.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

static volatile long ticks;
static sigjmp_buf resume;
static int jumps;

NOINLINE void on_tick(int number) {
  free(keep(malloc(number + 10)));
  ticks++;
  if (jumps) siglongjmp(resume, 1);
}

NOINLINE void on_alternate_stack(int number) { keep(malloc(number)); }
NOINLINE void raiser(void) { CHECK(raise(SIGUSR1) == 0); }
NOINLINE void churn(void) { free(keep(malloc(40))); }
NOINLINE void afterwards(void) { keep(malloc(50)); }

int main(int argc, char** argv) {
  static char stack[1 << 16];
  CHECK(sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL) == 0);
  CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_alternate_stack, .sa_flags = SA_ONSTACK}, NULL) == 0);
  raiser();

  static volatile long rounds;
  jumps = argv[argc - 1] != argv[0];
  signal(SIGALRM, on_tick);
  if (sigsetjmp(resume, 1) == 0) setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  for (; ticks < 500; rounds++) churn();
  signal(SIGALRM, SIG_IGN);
  REPEAT(7) afterwards();
  printf("%ld %ld\n", ticks, rounds);
}
