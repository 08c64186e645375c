/* libraries COUNT: loads libplugin0.so and so on by RUNPATH. Then threads use them, while others are loaded and
 * unloaded over and over. */
#include "../cases/case.h"

#include <dlfcn.h>
#include <pthread.h>

static void* (*runs[100])(void);
static int count;

static void* open_plugin(const char* prefix, int number) {
  char name[64];
  snprintf(name, sizeof name, "lib%s%d.so", prefix, number);
  void* library = dlopen(name, RTLD_LAZY);
  CHECK(library);
  return library;
}

static void* work(void* number) {
  REPEAT(count) runs[i]();
  REPEAT(100) {
    void* library = open_plugin("brief", (int)(long)number % 2);
    free(((void* (*)(void))dlsym(library, "plugin_run"))());
    dlclose(library);
  }
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t threads[4];
  count = atoi(argv[argc - 1]);
  REPEAT(count) runs[i] = (void* (*)(void))dlsym(open_plugin("plugin", i), "plugin_run");
  REPEAT(4) CHECK(pthread_create(&threads[i], NULL, work, (void*)(long)i) == 0);
  REPEAT(4) pthread_join(threads[i], NULL);
}
