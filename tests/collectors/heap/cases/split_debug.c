/* A stripped program with its symbols in a compressed DWARF 5 debuglink file loads a plugin from a
 * folder whose name has spaces, a quote and UTF-8. Build: see cases.json (gcc, then objcopy)
 * Truth: stripped_leak 9 x 909 and odd_path_leak 6 x 606, all leaked. */
#include "plugin.h"

NOINLINE static void stripped_leak(void) { keep(malloc(909)); }

int main(void) {
  REPEAT(9) stripped_leak();
  struct plugin plugin = load_plugin("l'été 数据 dir/lib odd.so", 0);
  REPEAT(6) plugin.run();
}
