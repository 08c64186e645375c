/* Optimised code that allocates through inlined library templates and through libc.
 * Truth: the default blame lands on the three marked lines, not in a header or in strdup. */
#include "case.h"

#include <cstring>
#include <memory>
#include <vector>

static inline __attribute__((always_inline)) void inlined_helper() {
  std::vector<double> samples(1000);  // line 10: 3 x 8000
  keep(samples.data());
}

NOINLINE void build_mesh() {
  REPEAT(3) inlined_helper();
  auto cells = std::make_unique<int[]>(500);  // line 16: 1 x 2000
  keep(cells.get());
  free(keep(strdup("boundary")));  // line 18: 1 x 9
}

int main() { build_mesh(); }
