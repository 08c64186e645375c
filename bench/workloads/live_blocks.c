// live_blocks COUNT BYTES: holds that many blocks, and prints by how many bytes its resident memory grew for them.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long residentBytes(void) {
  long pages = 0;
  FILE* statm = fopen("/proc/self/statm", "r");
  if (statm == NULL || fscanf(statm, "%*d %ld", &pages) != 1) exit(1);
  fclose(statm);
  return pages * sysconf(_SC_PAGESIZE);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t bytes = (size_t)atol(argv[2]);
  const long before = residentBytes();
  for (long left = atol(argv[1]); left > 0; left--) {
    volatile char* block = malloc(bytes);
    if (block == NULL) return 1;
    *block = 1;
  }
  printf("%ld\n", residentBytes() - before);
}
