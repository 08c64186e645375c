// A grid of tiles is allocated in parallel, which looks right, but column by column, while the solver goes row by row.
// So half of the tiles lie on another node than the thread that works on them.
//
//   cc -O2 -g -fopenmp examples/numa-tiles.c -o tiles
//   OMP_PROC_BIND=spread OMP_PLACES=cores tidemark run --simulate-nodes 2 -- ./tiles
//
// With -DFIXED, tiles are allocated in the order in which they are used.
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 16, kTiles = kSide * kSide, kCells = 128 * 128, kSteps = 400 };

static double* grid[kSide][kSide];

static double* make_tile(void) {
  double* tile = malloc(kCells * sizeof *tile);
  if (tile == NULL) exit(1);
  for (int cell = 0; cell < kCells; cell++) tile[cell] = cell;
  return tile;
}

static void allocate(void) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < kTiles; i++) {
#ifdef FIXED
    grid[i / kSide][i % kSide] = make_tile();
#else
    grid[i % kSide][i / kSide] = make_tile();
#endif
  }
}

static void relax(void) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < kTiles; i++) {
    double* tile = grid[i / kSide][i % kSide];
    for (int cell = 0; cell < kCells; cell++) tile[cell] = 0.5 * tile[cell] + 1;
  }
}

int main(void) {
  allocate();
  for (int step = 0; step < kSteps; step++) relax();
  printf("%g\n", grid[0][0][0]);
  for (int i = 0; i < kTiles; i++) free(grid[i / kSide][i % kSide]);
  return 0;
}
