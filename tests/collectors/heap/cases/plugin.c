/* A library for the dlopen cases: plugin_run() calls NAME, which leaks one block of SIZE bytes.
 * FRAME sets the stack frame size, so two builds share code addresses but not unwind rules.
 * Build: gcc -O2 -g -shared -fPIC -DNAME=f -DSIZE=n [-DFRAME=n] plugin.c */
#include "case.h"
#ifndef SIZE
#define SIZE 1
#endif
#ifndef FRAME
#define FRAME 256
#endif

static __thread volatile int calls;

NOINLINE void* NAME(void) {
  volatile char frame[FRAME];
  frame[0] = 0;
  return (char*)keep(malloc(SIZE)) + frame[0];
}

void* plugin_run(void) {
  calls++;
  return keep(NAME());
}
