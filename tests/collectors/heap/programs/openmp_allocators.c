#include <omp.h>
#include <string.h>

static void* volatile sink;
static void* volatile table;

__attribute__((noinline)) static void lose(void) {
  memset(sink = omp_alloc(1000000, omp_default_mem_alloc), 1, 1000000);
}
__attribute__((noinline)) static void keep(void) { table = omp_calloc(1000, 300, omp_default_mem_alloc); }
__attribute__((noinline)) static void borrow(void) {
  void* block = omp_aligned_alloc(256, 5000, omp_default_mem_alloc);
  omp_free(block, omp_default_mem_alloc);
  sink = 0;
}

int main(void) {
  keep();
#pragma omp parallel for num_threads(4)
  for (int i = 0; i < 2000; i++) {
    if (i % 50 == 0) lose();
    borrow();
  }
  return 0;
}
