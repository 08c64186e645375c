// Preloaded, it loses blocks as the program starts, and then among the program's own whenever that reads or writes.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noinline)) static void lose_record(void) {
  void* volatile* record = calloc(1, 48);
  record[0] = calloc(1, 2000);
  __asm__ volatile("" : : "r"(record) : "memory");
}

__attribute__((constructor)) static void start(void) {
  for (int i = 0; i < 300; i++) lose_record();
}

ssize_t read(int file, void* data, size_t bytes) { return lose_record(), syscall(SYS_read, file, data, bytes); }
ssize_t write(int file, const void* data, size_t bytes) { return lose_record(), syscall(SYS_write, file, data, bytes); }
