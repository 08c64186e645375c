/* Loads and unloads two plugins in turn; the loader puts them at the same address.
 * Build: two libraries from plugin.c, then gcc -O2 -g dlclose_reuse.c -ldl
 * Truth: first_plugin_leak 30 x 111 and second_plugin_leak 50 x 222, all leaked. */
#include "plugin.h"

static void use_plugin(const char* name, int calls) {
  struct plugin plugin = load_plugin(name, 0);
  REPEAT(calls) plugin.run();
  CHECK(dlclose(plugin.library) == 0);
}

int main(void) {
  REPEAT(10) {
    use_plugin("libreuse_a.so", 3);
    use_plugin("libreuse_b.so", 5);
  }
}
