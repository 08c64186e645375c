/* steady BOOKS THREADS: allocates and frees for ever, from ever new stacks. It counts each call in the file BOOKS when
 * it begins and when it is done, so after a kill the profile's counts must lie between the two. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../collectors/heap/cases/case.h"

enum { kSmall, kLarge, kMapped, kKinds, kSlots = 500 };

static struct Books { _Atomic int64_t allocationsBegun, allocationsDone, freesBegun, freesDone; } * books;

NOINLINE void* small(void) { return keep(malloc(40)); }
NOINLINE void* large(void) { return keep(malloc(1 << 20)); }
NOINLINE void* mapped(void) { return keep(mmap(NULL, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); }

NOINLINE void* descend(unsigned path, int kind) {
  void* (*const allocate[])(void) = {small, large, mapped};
  if (path <= 1) return keep(allocate[kind]());
  return path % 2 ? keep(descend(path / 2, kind)) : keep(descend(path >> 2, kind));
}

static void* work(void* argument) {
  unsigned seed = (uintptr_t)argument;
  void* slots[kSlots] = {0};
  for (unsigned step = 1;; step++) {
    const int slot = rand_r(&seed) % kSlots, kind = slot == 0 ? kLarge : slot < 10 ? kMapped : kSmall;
    if (slots[slot] != NULL) {
      books[kind].freesBegun++;
      kind == kMapped ? (void)munmap(slots[slot], 8192) : free(slots[slot]);
      books[kind].freesDone++;
    }
    books[kind].allocationsBegun++;
    slots[slot] = descend(rand_r(&seed) % (1 + step / 8) % 512, kind);
    books[kind].allocationsDone++;
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  books = mmap(NULL, kKinds * sizeof *books, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  CHECK(books != MAP_FAILED);
  alarm(60);
  pthread_t thread;
  REPEAT(atoi(argv[2]) - 1) CHECK(pthread_create(&thread, NULL, work, (void*)(i + 1L)) == 0);
  work(NULL);
}
