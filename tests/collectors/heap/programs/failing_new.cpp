// `new` that fails still runs the handler and throws. With -DREPLACED the program has a `new` of its own.
#include "../cases/case.h"

#include <new>

static int handled, replaced;
static volatile size_t too_big = size_t{1} << 60;

#ifdef REPLACED
NOINLINE void* operator new(size_t bytes) {
  replaced++;
  if (void* block = malloc(bytes)) return block;
  handled++;
  throw std::bad_alloc();
}
NOINLINE void operator delete(void* block) noexcept {
  replaced++;
  free(block);
}
#endif

NOINLINE void succeeds() { delete[] static_cast<char*>(keep(new char[30])); }
NOINLINE void throws() { keep(new char[too_big]); }
NOINLINE void falls_back() {
  char frame[200];
  keep(frame);
  keep(malloc(too_big));
}

int main() {
  succeeds();
  std::set_new_handler([] {
    handled++;
    std::set_new_handler(nullptr);
  });
  try {
    throws();
  } catch (const std::bad_alloc&) {
    printf("%d %d\n", handled, replaced);
  }
  falls_back();
}
