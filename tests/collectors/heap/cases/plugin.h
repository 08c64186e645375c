/* Loads a build of plugin.c by its full path, from the folder that holds the running program. */
#pragma once
#include "case.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

struct plugin {
  void* library;
  void* (*run)(void);
};

static inline struct plugin load_plugin(const char* name, int flags) {
  char path[2 * PATH_MAX] = "";
  CHECK(readlink("/proc/self/exe", path, PATH_MAX) > 0);
  strcpy(strrchr(path, '/') + 1, name);
  void* library = dlopen(path, RTLD_NOW | flags);
  CHECK(library);
  return (struct plugin){library, (void* (*)(void))dlsym(library, "plugin_run")};
}
