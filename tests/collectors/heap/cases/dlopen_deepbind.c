/* Loads a plugin with RTLD_DEEPBIND, which binds its malloc to libc ahead of any preloaded library.
 * Build: a library from plugin.c, then gcc -O2 -g -rdynamic dlopen_deepbind.c -ldl
 * Truth: deepbind_alloc 20 x 640, of which the host frees 15; host_leak 1 x 100, leaked. */
#include "plugin.h"

/* Takes the place of the plugin's function of the same name if the flag is dropped. */
void* deepbind_alloc(void) { return NULL; }

NOINLINE void host_leak(void) { keep(malloc(100)); }

int main(void) {
  host_leak();
  struct plugin plugin = load_plugin("libdeepbind.so", RTLD_DEEPBIND);
  REPEAT(15) free(plugin.run());
  REPEAT(5) CHECK(plugin.run());
}
