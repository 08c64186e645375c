// A stand-in for cupy.cuda.memory, which takes a function from a capsule as it starts. It declares what it needs of
// Python's stable ABI, so that one build serves every version.
#include <stddef.h>

void* PyImport_ImportModule(const char* name);
void* PyObject_GetAttrString(void* object, const char* name);
void* PyDict_GetItemString(void* dictionary, const char* key);
const char* PyCapsule_GetName(void* capsule);
void* PyCapsule_GetPointer(void* capsule, const char* name);
void* PyBool_FromLong(long value);
void* PyModule_Create2(void* definition, int version);

static int (*hasMemoryHooks)(int);

static void* hasHooks(void* self, void* unused) {
  (void)self, (void)unused;
  return PyBool_FromLong(hasMemoryHooks(0));
}

static struct {
  const char* name;
  void* (*call)(void*, void*);
  int flags;
  const char* documentation;
} methods[2] = {{"has_hooks", hasHooks, 4, NULL}};

static struct {
  long base[5];
  const char* name;
  const char* documentation;
  long size;
  void* methods;
  void* rest[4];
} definition = {{1}, "memory", NULL, -1, methods};

void* PyInit_memory(void) {
  void* exported = PyObject_GetAttrString(PyImport_ImportModule("cupy.cuda.memory_hook"), "__pyx_capi__");
  void* capsule = PyDict_GetItemString(exported, "_has_memory_hooks");
  hasMemoryHooks = (int (*)(int))PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
  return PyModule_Create2(&definition, 3);
}
