// heap_shapes SHAPE BLOCKS: builds a heap, loses one block so that a scan has to see all of it, and exits.
// Built with -DLSAN, it prints the seconds that LeakSanitizer takes to scan it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void** volatile root;

static void** tree(long blocks) {
  if (blocks == 0) return NULL;
  void** node = calloc(1, 48);
  // One call, so that each level of the tree is one stack.
  for (volatile int side = 0; side < 2; side++) node[side] = tree((blocks - side) / 2);
  return node;
}

// Every block has a stack of its own.
static void** stacks(long blocks) {
  if (blocks == 0) return NULL;
  void** node = calloc(1, 48);
  node[0] = stacks(blocks / 2), node[1] = stacks((blocks - 1) / 2);
  return node;
}

// With `shuffled`, neighbours in the array are far apart in memory, as in a hash table.
static void** array(long blocks, size_t bytes, int shuffled) {
  void** items = calloc(blocks, sizeof *items);
  for (long i = 0; i < blocks; i++) {
    const long other = shuffled ? random() % (i + 1) : i;
    items[i] = items[other];
    items[other] = memset(malloc(bytes), 0x3f, bytes);
  }
  return items;
}

__attribute__((noinline)) static void lose(void) {
  for (int i = 0; i < 10; i++) __asm__ volatile("" : : "r"(malloc(64)) : "memory");
}

int main(int count, char** words) {
  if (count < 2) return 2;
  const long blocks = atol(words[2]);
  if (!strcmp(words[1], "tree")) root = tree(blocks);
  if (!strcmp(words[1], "stacks")) root = stacks(blocks / 10);
  if (!strcmp(words[1], "table")) root = array(blocks, 40, 1);
  if (!strcmp(words[1], "numbers")) root = array(blocks / 10000, 2 << 20, 0);
  if (!strcmp(words[1], "lost")) array(blocks, 40, 0)[0] = NULL;
  for (long i = 0; !strcmp(words[1], "list") && i < blocks; i++) {
    void** node = calloc(1, 32);
    *node = root, root = node;
  }
  lose();
#ifdef LSAN
  extern int __lsan_do_recoverable_leak_check(void);  // NOLINT: its name
  struct timespec before, after;
  clock_gettime(CLOCK_MONOTONIC, &before);
  __lsan_do_recoverable_leak_check();
  clock_gettime(CLOCK_MONOTONIC, &after);
  printf("%f\n", (double)(after.tv_sec - before.tv_sec) + (double)(after.tv_nsec - before.tv_nsec) / 1e9);
  fflush(stdout);
#endif
  _exit(0);
}
