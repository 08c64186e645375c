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

// Whether the program's own sandbox forbids a call. Only libtidemark.so defines it, in process/sandbox.cpp.
TM_EXPORT __attribute__((weak)) bool isForbidden(long number, const long (&arguments)[6]);

TM_INLINE long enter(long number, const long* arguments) {
  // Plain variables: a sanitizer's check of an array is a call, which would clobber the registers that are set so far.
  const long a = arguments[0], b = arguments[1], c = arguments[2], d = arguments[3], e = arguments[4], f = arguments[5];
#ifdef __x86_64__
  register long fourth asm("r10") = d;
  register long fifth asm("r8") = e;
  register long sixth asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
#else
  register long which asm("x8") = number;
  register long first asm("x0") = a;
  register long second asm("x1") = b;
  register long third asm("x2") = c;
  register long fourth asm("x3") = d;
  register long fifth asm("x4") = e;
  register long sixth asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(first)
               : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  return first;
#endif
}

TM_NOINLINE inline long enterIfAllowed(long number, const long (&arguments)[6]) {
  return isForbidden != nullptr && isForbidden(number, arguments) ? -EPERM : enter(number, arguments);
}

template <class... Arguments>
long call(long number, Arguments... arguments) {
  return enterIfAllowed(number, {(long)arguments...});  // NOLINT: integers and pointers alike
}

inline pid_t pid() { return static_cast<pid_t>(call(SYS_getpid)); }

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
  return address != 0 && call(SYS_rt_sigprocmask, -1, address & ~uintptr_t{7}, nullptr, 8) == -EINVAL;
}

inline uint64_t monotonicNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

}  // namespace tidemark::kernel
