// service HOW: its main thread waits or computes in that way, and others wait too. At the end of its input it says
// whether any call was cut short, or any register changed.
#include <poll.h>
#include <sys/epoll.h>
#include <time.h>

#include "scan.h"

void* volatile sessions[100];
volatile int is_over;
int ends[2];

NOINLINE static void serve(void) { keep(calloc(1, 2048)); }

static void* in_epoll(void* unused) {
  struct epoll_event event = {EPOLLIN, {0}};
  const int set = epoll_create1(0);
  CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event) && epoll_wait(set, &event, 1, -1) == 1);
  return unused;
}

static void* in_poll(void* unused) {
  CHECK(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 1000000) == 1);
  return unused;
}

static void* in_read(void* unused) {
  char letter;
  CHECK(read(ends[0], &letter, 1) == 0);
  return unused;
}

static void* in_sleep(void* unused) {
  while (!is_over) CHECK(nanosleep(&(struct timespec){0, 100000000}, NULL) == 0);
  return unused;
}

static void* in_sigtimedwait(void* unused) {
  sigset_t none;
  sigemptyset(&none);
  while (!is_over) CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, 100000000}) < 0 && errno == EAGAIN);
  return unused;
}

static void* computing(void* unused) {
  while (!is_over) {
    double sum = 0;
    for (int i = 0; i < 1000000; i++) sum += i * 0.5;
    CHECK(keep(&sum) && sum == 249999750000.0);
  }
  return unused;
}

static void* allocating(void* unused) {
  while (!is_over) free(keep(realloc(keep(malloc(10)), 5000)));
  return unused;
}

static void* await_input(void* unused) {
  while (getchar() != EOF) fail_a_request(), puts("failed"), fflush(stdout);
  is_over = 1;
  close(ends[1]);
  return unused;
}

int main(int count, char** words) {
  CHECK(count >= 2);
  void* (*const works[])(void*) = {in_epoll, in_poll, in_read, in_sleep, in_sigtimedwait, computing, allocating};
  pthread_t threads[5];
  CHECK(!pipe(ends));
  for (int i = 0; i < 100; i++) sessions[i] = malloc(1024), serve();
  for (int i = 0; i < 5; i++) threads[i] = start(works[i]);
  start(await_input);
  printf("%d\n", getpid()), fflush(stdout);
  works[atoi(words[1])](NULL);
  for (int i = 0; i < 5; i++) pthread_join(threads[i], NULL);
  puts("unharmed");
}
