/* model SEED THREADS STEPS: threads pass random blocks to each other through shared slots. It prints what each site
 * should show, from its own books. With STEPS 0 it never ends. */
#include "../cases/case.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { kSites = 4, kSlots = 3000 };

struct Books {
  long count, bytes, freedCount, leakedBytes, atPeakBytes, ownPeakBytes, minSize, maxSize;
};

static struct Slot {
  pthread_spinlock_t lock;
  void* block;
  long bytes;
  int site;
} slots[kSlots];
static struct Books books[kSites];
static long live, peak, steps;
static pthread_mutex_t books_lock = PTHREAD_MUTEX_INITIALIZER;

NOINLINE void* site0(long bytes) { return keep(malloc(bytes)); }
NOINLINE void* site1(long bytes) { return keep(calloc(1, bytes)); }
NOINLINE void* site2(long bytes) { return keep(aligned_alloc(64, bytes)); }
NOINLINE void* site3(void* old, long bytes) { return keep(realloc(old, bytes)); }

static void enter(int site, long bytes, int sign) {
  struct Books* own = &books[site];
  pthread_mutex_lock(&books_lock);
  own->leakedBytes += sign * bytes;
  live += sign * bytes;
  if (sign < 0) own->freedCount++;
  if (sign > 0) {
    if (own->count++ == 0 || bytes < own->minSize) own->minSize = bytes;
    if (bytes > own->maxSize) own->maxSize = bytes;
    own->bytes += bytes;
  }
  if (own->leakedBytes > own->ownPeakBytes) own->ownPeakBytes = own->leakedBytes;
  if (live > peak) {
    peak = live;
    REPEAT(kSites) books[i].atPeakBytes = books[i].leakedBytes;
  }
  pthread_mutex_unlock(&books_lock);
}

static void* work(void* argument) {
  static const long limits[] = {16, 16, 16, 100, 100, 1000, 10000};
  unsigned seed = (uintptr_t)argument;
  const int has_large = getenv("SMALL_BLOCKS") == NULL;
  for (long step = 0; step < steps || steps == 0; step++) {
    struct Slot* slot = &slots[rand_r(&seed) % kSlots];
    const int site = rand_r(&seed) % (kSites + 1);
    const long limit =
        has_large && rand_r(&seed) % 200 == 0 ? 1 << (16 + rand_r(&seed) % 6) : limits[rand_r(&seed) % 7];
    const long bytes = 1 + rand_r(&seed) % limit;
    pthread_spin_lock(&slot->lock);
    if (slot->block) enter(slot->site, slot->bytes, -1);
    if (site != 3) free(slot->block);
    void* (*const allocate[])(long) = {site0, site1, site2};
    slot->block = site < 3 ? allocate[site](bytes) : site == 3 ? site3(slot->block, bytes) : NULL;
    slot->bytes = bytes;
    slot->site = site;
    if (slot->block) enter(site, bytes, 1);
    pthread_spin_unlock(&slot->lock);
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const long seed = atol(argv[1]), others = atol(argv[2]) - 1;
  pthread_t threads[16];
  steps = atol(argv[3]);
  setvbuf(stdout, NULL, _IONBF, 0);
  REPEAT(kSlots) pthread_spin_init(&slots[i].lock, 0);
  REPEAT(others) CHECK(pthread_create(&threads[i], NULL, work, (void*)(seed * 100 + i + 1)) == 0);
  work((void*)(seed * 100));
  REPEAT(others) pthread_join(threads[i], NULL);
  printf("{\"peak\": %ld", peak);
  REPEAT(kSites) {
    const struct Books* b = &books[i];
    printf(
        ", \"site%d\": {\"count\": %ld, \"bytes\": %ld, \"freedCount\": %ld, \"leakedBytes\": %ld, \"atPeakBytes\": "
        "%ld,"
        " \"ownPeakBytes\": %ld, \"minSize\": %ld, \"maxSize\": %ld}",
        i, b->count, b->bytes, b->freedCount, b->leakedBytes, b->atPeakBytes, b->ownPeakBytes, b->minSize, b->maxSize);
  }
  puts("}");
}
