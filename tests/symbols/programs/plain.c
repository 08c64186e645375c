#include "inlined.h"

char big_table[1 << 20];            // @big_table
const int primes[100] = {2, 3, 5};  // @primes
__thread double per_thread[64];     // @per_thread
extern char other_name[1 << 20] __attribute__((alias("big_table")));
void* volatile escaped;

static inline __attribute__((always_inline)) void middle(int number) {
  leaf(number);  // @middle
}

__attribute__((noinline)) void exported(void) {
  middle(1);  // @exported
}

__attribute__((noinline)) static void hidden(int number, int unused) {
  static long history[300];  // @history
  (void)unused;
  escaped = history;
  probe(number);  // @hidden
}

__attribute__((cold, noinline)) void rare(void) { escaped = 0; }

int main(int count, char** words) {
  exported();
  hidden(2, count);
  if (count < 5) {
    rare();
    probe(3);  // @cold
  }
  escaped = per_thread;
  escaped = (void*)primes;
  escaped = big_table;
  return words == 0;
}
