/* Loads, runs and unloads each plugin in turn, and calls the mimalloc that it brings. */
#include "../cases/case.h"

#include <dlfcn.h>

#define FIND(name, type) ((type)dlsym(plugin, name))
typedef void* (*Allocate)(size_t);
typedef void (*Release)(void*);
typedef void (*Work)(void);

NOINLINE void by_lookup(void* plugin) {
  FIND("free", Release)(keep(FIND("mi_malloc", Allocate)(200)));
  FIND("mi_free", Release)(keep(FIND("malloc", Allocate)(300)));
}

int main(int count, char** words) {
  REPEAT(count - 1) {
    void* plugin = dlopen(words[i + 1], RTLD_LAZY);
    CHECK(plugin != NULL);
    FIND("work", Work)();
    by_lookup(plugin);
    dlclose(plugin);
  }
}
