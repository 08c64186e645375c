// Rank r makes 100 * (r + 1) small blocks, and holds a grid of 8 MiB; rank 5's is 32 MiB. With an argument, rank 3 is
// killed.
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>

__attribute__((noinline)) void exchange(int rank) {
  for (int i = 0; i < 100 * (rank + 1); i++) {
    void* volatile halo = malloc(64);
    free(halo);
  }
}

__attribute__((noinline)) void solve(int rank) {
  void* volatile grid = malloc((size_t)(rank == 5 ? 32 : 8) << 20);
  MPI_Barrier(MPI_COMM_WORLD);
  free(grid);
}

int main(int count, char** words) {
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  exchange(rank);
  solve(rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (count > 1 && rank == 3) raise(SIGKILL);
  return MPI_Finalize();
}
