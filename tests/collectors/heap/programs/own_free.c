/* Loads, calls and unloads each library. The loader's frees go to this file, and from here straight to libc. */
#include <dlfcn.h>
#include <stddef.h>

void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t bytes);
void __libc_free(void* block);

void* malloc(size_t bytes) { return __libc_malloc(bytes); }
void* calloc(size_t count, size_t size) { return __libc_calloc(count, size); }
void* realloc(void* old, size_t bytes) { return __libc_realloc(old, bytes); }
void free(void* block) { __libc_free(block); }

int main(int count, char** paths) {
  for (int i = 1; i < count; i++) {
    void* library = dlopen(paths[i], RTLD_NOW);
    ((void (*)(void))dlsym(library, "plugin"))();
    dlclose(library);
  }
  return 0;
}
