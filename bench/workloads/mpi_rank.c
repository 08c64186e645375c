// One rank of a short job: a grid, and a halo for each step. Nearly all its stacks are those of MPI's own start-up.
#include <mpi.h>
#include <stdlib.h>

int main(int count, char** words) {
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double* grid = calloc((size_t)(rank + 8) << 17, sizeof *grid);
  for (int step = 0; step < 100; step++) {
    double* halo = malloc(512 * sizeof *halo);
    MPI_Allreduce(grid, halo, 512, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    free(halo);
  }
  free(grid);
  return MPI_Finalize();
}
