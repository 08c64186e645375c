/* Collects primes in an array that grows by a constant step. Built with -DFIXED, it doubles the array instead.
 *
 *     cc -O2 -g regrow.c -o regrow && tidemark run -- ./regrow
 */
#include <stdio.h>
#include <stdlib.h>

enum { STEP = 16, LIMIT = 2000000 };

struct list {
  long* items;
  size_t count, capacity;
};

static void append(struct list* list, long item) {
  if (list->count == list->capacity) {
#ifdef FIXED
    list->capacity = list->capacity ? 2 * list->capacity : STEP;
#else
    list->capacity += STEP;
#endif
    list->items = realloc(list->items, list->capacity * sizeof *list->items);
    if (!list->items) {
      perror("regrow");
      exit(1);
    }
  }
  list->items[list->count++] = item;
}

static int is_prime(long number, const struct list* smaller) {
  for (size_t i = 0; i < smaller->count && smaller->items[i] * smaller->items[i] <= number; i++) {
    if (number % smaller->items[i] == 0) return 0;
  }
  return 1;
}

int main(void) {
  struct list primes = {0};
  for (long number = 2; number < LIMIT; number++) {
    if (is_prime(number, &primes)) append(&primes, number);
  }
  printf("%zu primes below %d\n", primes.count, LIMIT);
  free(primes.items);
  return 0;
}
