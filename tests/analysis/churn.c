/* Blocks whose page faults and system calls are known. The argument names the function to run. */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PART __attribute__((noipa)) void
#define REPEAT(n) for (int i = 0; i < (n); i++)

enum { KIB = 1024, MIB = 1024 * KIB };

static void* volatile sink;

__attribute__((noipa)) static void* touch(char* block, size_t bytes) { return memset(block, 1, bytes); }
static void* map(size_t bytes) { return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
static void* fill_and_free(void* block) { return free(touch(block, MIB)), NULL; }

/* From here on glibc maps each large block by itself. */
static void map_each(void) { mallopt(M_MMAP_THRESHOLD, 128 * KIB); }

PART whole(void) { REPEAT(10) free(touch(malloc(MIB), MIB)); }
PART quarter(void) { REPEAT(10) free(touch(malloc(MIB), MIB / 4)); }
PART untouched(void) { REPEAT(10) free(sink = malloc(MIB)); }
PART zeroed(void) { REPEAT(10) free(touch(calloc(1, MIB), MIB)); }
PART mapped(void) { REPEAT(10) munmap(touch(map(MIB), MIB), MIB); }
PART handed_over(void) {
  REPEAT(10) {
    pthread_t thread;
    pthread_create(&thread, NULL, fill_and_free, malloc(MIB));
    pthread_join(thread, NULL);
  }
}
PART in_child(void) { REPEAT(10) free(touch(malloc(MIB), MIB)); }

PART counted(void) {
  map_each();
  whole(), quarter(), untouched(), zeroed(), mapped(), handed_over();
  if (fork() == 0) in_child(), _exit(0);
  wait(NULL);
}

/* Far more blocks than are sampled. */
PART many(void) {
  map_each();
  REPEAT(3000) free(touch(malloc(256 * KIB), 256 * KIB));
}

/* glibc keeps these pages, so there is next to nothing to save. */
PART kept(void) {
  mallopt(M_MMAP_THRESHOLD, 16 * MIB), mallopt(M_TRIM_THRESHOLD, 64 * MIB);
  REPEAT(2000) free(touch(malloc(MIB), MIB));
}

/* The buffer is the first to touch the pages that the heap gains, but the rows need them in any case. */
PART beside_growth(void) {
  static void* volatile rows[3000];
  void* buffer = NULL;
  REPEAT(3000) {
    buffer = touch(malloc(100 * KIB), 100 * KIB);
    if (i < 2999) free(buffer);
    rows[i] = touch(malloc(50 * KIB), 50 * KIB);
  }
  REPEAT(3000) free(rows[i]);
  free(buffer);
}

PART stress(void) {
  free(touch(malloc(MIB), MIB));
  free(touch(malloc(MIB), MIB));
  free(touch(malloc(MIB), MIB));
}
PART pressure(void) { free(touch(malloc(MIB), MIB)); }
PART smooth(void) { free(touch(malloc(MIB), MIB)); }

PART loops(void) {
  map_each();
  REPEAT(150) stress(), pressure();
  REPEAT(150) smooth();
}

/* No line has the 50,000 blocks that would make it a finding. */
PART small_parts(void) {
  REPEAT(40000) {
    free(sink = malloc(100));
    free(sink = malloc(100));
    free(sink = malloc(100));
  }
}

int main(int argc, char** argv) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
#define RUN_IF_NAMED(part) \
  if (argc > 1 && strcmp(argv[1], #part) == 0) part()
  RUN_IF_NAMED(counted);
  RUN_IF_NAMED(many);
  RUN_IF_NAMED(kept);
  RUN_IF_NAMED(beside_growth);
  RUN_IF_NAMED(loops);
  RUN_IF_NAMED(small_parts);
  return 0;
}
