/* Allocates before any constructor (.preinit_array), in an atexit handler and in a destructor.
 * Build: outside_main_lib.c as a library, then gcc -O2 -g outside_main.c linked against it
 * Truth: preinit_leak 1 x 101, atexit_leak 1 x 202, destructor_leak 1 x 303, all leaked. */
#include "case.h"

void library_touch(void);

NOINLINE void preinit_leak(void) { keep(malloc(101)); }
NOINLINE void atexit_leak(void) { keep(malloc(202)); }
NOINLINE __attribute__((destructor)) void destructor_leak(void) { keep(malloc(303)); }

__attribute__((section(".preinit_array"), used)) static void (*preinit)(void) = preinit_leak;

int main(void) {
  library_touch();
  atexit(atexit_leak);
}
