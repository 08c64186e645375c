/* Starts like a daemon: closes every descriptor above 2, changes directory, clears the environment.
 * Exits 99 if anything writes to the files that reuse those numbers. Build: gcc -O2 -g close_fds.c
 * Truth: before_close 10 x 150, leaked; after_close 50000 x 64, freed; last_leak 1 x 999, leaked. */
#include "case.h"

#include <sys/mman.h>
#include <sys/stat.h>

NOINLINE void before_close(void) { keep(malloc(150)); }
NOINLINE void after_close(void) { free(keep(malloc(64))); }
NOINLINE void last_leak(void) { keep(malloc(999)); }

int main(void) {
  REPEAT(10) before_close();
  closefrom(3);
  CHECK(chdir("/proc") == 0 && clearenv() == 0);

  int files[32];
  REPEAT(32) CHECK((files[i] = memfd_create("own-file", 0)) >= 0);
  REPEAT(50000) after_close();
  last_leak();
  REPEAT(32) {
    struct stat info;
    CHECK(fstat(files[i], &info) == 0 && info.st_size == 0);
  }
}
