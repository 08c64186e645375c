/* Shared by every case. keep() passes a block through a volatile sink, so the compiler can
 * neither drop the allocation nor turn it into a tail call. A failed CHECK exits with 99. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif

#define REPEAT(n) for (int i = 0; i < (n); i++)
#define CHECK(ok) ((ok) ? (void)0 : (dprintf(2, "%s:%d: failed: %s\n", __FILE__, __LINE__, #ok), _exit(99)))

static inline __attribute__((always_inline)) void* keep(void* block) {
  void* volatile sink = block;
  return sink;
}
