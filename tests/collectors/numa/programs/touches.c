// Each function first touches a known number of pages, in its own way.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline, optimize("no-optimize-sibling-calls")))
enum { kPage = 4096 };

static volatile char table[300 * kPage] __attribute__((aligned(kPage)));

SITE static char* map_pages(size_t pages) {
  char* start = mmap(NULL, pages * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(start, pages * kPage, MADV_NOHUGEPAGE);
  return start;
}

#define TOUCH(start, pages, value) \
  for (size_t page = 0; page < (pages); page++) ((volatile char*)(start))[page * kPage] = (value)

SITE static void few(char* start) { TOUCH(start, 10, 1); }
SITE static void sweep(char* start) { TOUCH(start, 3001, 2); }
SITE static void just_after_sweep(char* start) { TOUCH(start, 7, 3); }
SITE static void by_memset(char* start) { memset(start, 1, 2000 * kPage); }
SITE static void write_after_read(char* start) { TOUCH(start, 100, 4); }
SITE static void global(void) { TOUCH(table, 300, 5); }
SITE static void reused_address(char* start) { TOUCH(start, 10, 6); }
SITE static void in_child(char* start) { TOUCH(start, 500, 7); }
SITE static void after_exec(char* start) { TOUCH(start, 200, 8); }
SITE static void touch_again(char* start) { TOUCH(start, 3001, 9); }

SITE static int only_read(const volatile char* start) {
  int sum = 0;
  for (size_t page = 0; page < 100; page++) sum += start[page * kPage];
  return sum;
}

// Three changes within a moment, of which a poll would see none.
static void rebind(void) {
  cpu_set_t all, one;
  sched_getaffinity(0, sizeof all, &all);
  for (int cpu = 0, changes = 0; changes < 2 && cpu < CPU_SETSIZE; cpu++) {
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (CPU_ISSET(cpu, &all)) changes += sched_setaffinity(0, sizeof one, &one) == 0;
  }
  sched_setaffinity(0, sizeof all, &all);
}

int main(int argc, char** argv) {
  if (argc > 1) return after_exec(map_pages(200)), 0;
  char* small = map_pages(10);
  char* large = map_pages(3001);
  char* next = map_pages(7);
  few(small);
  sweep(large);
  just_after_sweep(next);
  by_memset(map_pages(2000));
  char* read = map_pages(100);
  if (only_read(read) != 0) return 1;
  write_after_read(read);
  global();
  munmap(small, 10 * kPage);
  reused_address(map_pages(10));
  rebind();
  if (fork() == 0) {
    in_child(map_pages(500));
    exit(0);
  }
  wait(NULL);
  touch_again(large);  // Each page faults, since it was shared with the child.
  execve(argv[0], (char*[]){argv[0], "again", NULL}, (char*[]){NULL});
  return 1;
}
