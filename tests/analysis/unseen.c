// unseen HOW: holds 96 MiB, taken past the collector or in a way that only looks so.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kBytes = 96 << 20, kSmall = 4096 };

void* volatile kept;

static void fill(void* memory, size_t bytes) { memset(kept = memory, 1, bytes); }

// The last block keeps glibc from giving back the others.
static void freeBeneath(void) {
  static void* blocks[kBytes / kSmall];
  for (int i = 0; i < kBytes / kSmall; i++) fill(blocks[i] = malloc(kSmall), kSmall);
  for (int i = 0; i < kBytes / kSmall - 1; i++) free(blocks[i]);
}

int main(int count, char** words) {
  const char* how = words[count - 1];
  if (strcmp(how, "brk") == 0) fill(sbrk(kBytes), kBytes);
  if (strcmp(how, "syscall") == 0) {
    fill((void*)syscall(SYS_mmap, 0, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kBytes);
  }
  if (strcmp(how, "dlmopen") == 0) {
    void* (*allocate)(size_t) = dlsym(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "malloc");
    fill(allocate(kBytes), kBytes);
  }
#ifdef GLOBAL
  static char global[kBytes];
  fill(global, kBytes);
#endif
  if (strcmp(how, "freed") == 0) freeBeneath();
  for (int i = 0; strcmp(how, "tiny") == 0 && i < kBytes / 32; i++) fill(malloc(1), 1);
  if (strcmp(how, "fork") == 0) {
    fill(malloc(kBytes), kBytes);
    if (fork() == 0) kept = malloc(1);
    wait(NULL);
  }
  usleep(400000);
}
