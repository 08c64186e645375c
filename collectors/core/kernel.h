// System calls made directly: libc's wrappers are cancellation points, and other libraries interpose them.
// Each returns a negative errno on failure, and leaves the program's errno alone.
#pragma once
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#include "core/base.h"

namespace tidemark::kernel {

template <class... Arguments>
long call(long number, Arguments... arguments) {
  const KeepErrno keep;
  const long result = syscall(number, (long)arguments...);  // NOLINT: integers and pointers alike
  return result == -1 ? -errno : result;
}

inline int open(const char* path, int flags, int mode = 0) {
  return static_cast<int>(call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode));
}

inline void close(int file) { call(SYS_close, file); }

// Returns null on failure.
inline void* map(size_t bytes, int protection, int flags, int file = -1, size_t offset = 0) {
  const long address = call(SYS_mmap, 0, bytes, protection, flags, file, offset);
  return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

// Reads the start of a file as a C string, and returns its length.
inline size_t readText(const char* path, char* text, size_t capacity) {
  size_t length = 0;
  if (const int file = open(path, O_RDONLY); file >= 0) {
    for (long got; (got = call(SYS_read, file, text + length, capacity - 1 - length)) > 0;) length += got;
    close(file);
  }
  text[length] = 0;
  return length;
}

// The kernel reads the mask before it rejects the request.
inline bool isReadable(uintptr_t address) {
  return address != 0 && call(SYS_rt_sigprocmask, -1, address & ~uintptr_t{7}, nullptr, 8) != -EFAULT;
}

inline uint64_t monotonicNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

}  // namespace tidemark::kernel
