#pragma once
#include <cstdio>
#include <cstdlib>

// Keeps a function in the call stack under its own name.
#define SITE __attribute__((noinline, optimize("no-optimize-sibling-calls")))

#define CHECK(call)                                                     \
  do {                                                                  \
    if (int status = (call)) {                                          \
      fprintf(stderr, "%s:%d: error %d\n", __FILE__, __LINE__, status); \
      exit(1);                                                          \
    }                                                                   \
  } while (0)

constexpr size_t MiB = size_t{1} << 20;
