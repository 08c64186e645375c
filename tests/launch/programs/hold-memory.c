// Takes memory in stages. After each it prints the stage's name and waits for a line of input.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMiB = 1 << 20 };

static char* touch(size_t bytes, int sharing) {
  return memset(mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0), 1, bytes);
}

static void stage(const char* name) {
  printf("%s\n", name);
  fflush(stdout);
  if (getchar() == EOF) exit(0);
}

int main(void) {
  char* private = touch(64 * kMiB, MAP_PRIVATE);
  char* shared = touch(32 * kMiB, MAP_SHARED);
  stage("alone");

  int lifeline[2];
  if (pipe(lifeline) != 0) return 1;
  for (int child = 0; child < 3; child++) {
    if (fork() != 0) continue;
    close(lifeline[1]);
    memset(shared, 2, 32 * kMiB);
    memset(private, 2, 16 * kMiB);
    if (child == 2 && fork() != 0) _exit(0);  // An orphan belongs to the tree too.
    _exit((int)read(lifeline[0], private, 1));
  }
  stage("forked");
  return 0;
}
