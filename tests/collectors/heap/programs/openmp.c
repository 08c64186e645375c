#include "../cases/case.h"

int main(void) {
#pragma omp parallel for num_threads(4)
  for (int row = 0; row < 2000; row++) {
    char* text = keep(calloc(row + 1, 3));
    free(keep(realloc(text, 2 * row + 8)));
  }
}
