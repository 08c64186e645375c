/* A toy simulation with three things to find: a brief peak, a buffer allocated in a hot loop, and a leak.
 * Built with -DFIXED, it keeps the peak and loses the other two.
 *
 *     cc -O2 -g peak.c -o peak && tidemark run -- ./peak
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 2 << 20, STEPS = 60, STENCIL = 64, LOG_ENTRY_BYTES = 96 << 10 };

/* Keeps the optimiser from removing allocations whose contents it can predict. */
static void* volatile last_block;

static void* checked(void* block) {
  if (!block) {
    perror("peak");
    exit(1);
  }
  return last_block = block;
}

static double* create_field(void) {
  double* field = checked(malloc(CELLS * sizeof *field));
  for (int i = 0; i < CELLS; i++) field[i] = i % 97;
  return field;
}

static void average(double* cells, double* window) {
  memcpy(window, cells, STENCIL * sizeof *window);
  for (int i = 1; i < STENCIL - 1; i++) cells[i] = (window[i - 1] + window[i] + window[i + 1]) / 3;
}

/* Churn: one buffer would do for all the windows. */
static void smooth(double* field) {
  for (int start = 0; start < CELLS; start += STENCIL) {
#ifdef FIXED
    double window[STENCIL];
    average(field + start, window);
#else
    double* window = checked(malloc(STENCIL * sizeof *window));
    average(field + start, window);
    free(window);
#endif
  }
}

/* The leak: nothing frees the entry. */
static void log_step(const double* field) {
  char* entry = checked(malloc(LOG_ENTRY_BYTES));
  memcpy(entry, field, LOG_ENTRY_BYTES);
#ifdef FIXED
  free(entry);
#endif
}

/* The peak: a grid three times as fine, needed for a few steps only. */
static double* refine(const double* field) {
  double* fine = checked(malloc(3 * CELLS * sizeof *fine));
  for (int i = 0; i < 3 * CELLS; i++) fine[i] = field[i / 3];
  return fine;
}

int main(void) {
  double* field = create_field();
  double* fine = NULL;
  for (int step = 0; step < STEPS; step++) {
    if (step == STEPS / 2) fine = refine(field);
    if (step == STEPS / 2 + 6) free(fine);
    smooth(field);
    log_step(field);
  }
  printf("centre of the field after %d steps: %.3f\n", STEPS, field[CELLS / 2 + 1]);
  free(field);
  return 0;
}
