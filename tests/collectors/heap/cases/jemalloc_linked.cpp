/* Links jemalloc, whose own operator new never calls malloc, and frees with its sized sdallocx.
 * Build: g++ -O2 -g jemalloc_linked.cpp -l:libjemalloc.so.2 (Debian: libjemalloc2)
 * Truth: via_malloc 10 x 100, 4 leaked; via_new 10 x 200, 3 leaked; via_mallocx 10 x 300, 2 leaked. */
#include "case.h"

extern "C" {
void* mallocx(size_t size, int flags);
void sdallocx(void* block, size_t size, int flags);
size_t sallocx(const void* block, int flags);
}

NOINLINE void* via_malloc() { return keep(malloc(100)); }
NOINLINE char* via_new() { return static_cast<char*>(keep(new char[200])); }
NOINLINE void* via_mallocx() { return keep(mallocx(300, 0)); }

int main() {
  REPEAT(3) free(via_malloc());
  REPEAT(3) sdallocx(via_malloc(), 100, 0);
  REPEAT(4) CHECK(sallocx(via_malloc(), 0) >= 100); /* malloc must still be jemalloc's */
  REPEAT(7) delete[] via_new();
  REPEAT(3) via_new();
  REPEAT(8) free(via_mallocx());
  REPEAT(2) via_mallocx();
}
