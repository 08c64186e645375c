/* A malloc that is safe in signal handlers. Like many simple ones, it builds calloc and realloc on malloc. */
#include <stddef.h>
#include <string.h>

static _Alignas(16) char memory[1 << 30];
static size_t used;

void* malloc(size_t bytes) {
  const size_t at = __atomic_fetch_add(&used, (bytes + 16) & -16, __ATOMIC_RELAXED);
  return at + bytes < sizeof memory ? memory + at : NULL;
}

void free(void* block) { (void)block; }

void* calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }

void* realloc(void* old, size_t bytes) {
  void* block = malloc(bytes);
  if (old) memmove(block, old, bytes);
  free(old);
  return block;
}
