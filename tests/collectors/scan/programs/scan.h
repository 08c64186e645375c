#pragma once
// NOLINTBEGIN(modernize-use-nullptr): C programs include it too
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)))

static inline void* keep(void* block) {
  __asm__ volatile("" : "+r"(block) : : "memory");
  return block;
}

static inline void* map(size_t bytes) {
  return keep(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

static inline pthread_t start(void* (*work)(void*)) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, work, NULL));
  return thread;
}

// A request that fails leads to a scan.
static inline void fail_a_request(void) { CHECK(!keep(malloc((size_t)1 << 46))); }
// NOLINTEND(modernize-use-nullptr)
