// Rank r leaks r + 1 blocks of 1000 bytes. MPI_Init fails unless the launcher's descriptors and variables arrive.
#include <mpi.h>
#include <stdlib.h>

__attribute__((noinline)) void leak_per_rank(void) {
  void* volatile block = malloc(1000);
  (void)block;
}

int main(int count, char** words) {
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i <= rank; i++) leak_per_rank();
  return MPI_Finalize();
}
