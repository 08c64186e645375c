// What a faulty extension does. It declares the little that it needs of the stable ABI, so that one build serves every
// version of Python.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  int slot;
  void* function;
} Slot;

typedef struct {
  const char* name;
  int basicBytes;
  int itemBytes;
  unsigned flags;
  Slot* slots;
} Spec;

enum { kTraverse = 71, kHasGc = 1 << 14, kHasVersionTag = 1 << 18 };

void* PyType_FromSpec(Spec* spec);

static pid_t programsPid;
static const char* fault;

// It works for the cycle collector, and fails in a scan.
static int traverse(void* self, void* visit, void* argument) {
  (void)self, (void)visit, (void)argument;
  if (getpid() == programsPid) return 0;
  if (strcmp(fault, "malloc") == 0) {
    void* volatile scratch = malloc(100);
    free(scratch);
    return 0;
  }
  if (strcmp(fault, "abort") == 0) abort();
  while (strcmp(fault, "hang") == 0) pause();
  return *(volatile int*)8;
}

void* faulty_type(const char* how) {
  static Slot slots[] = {{kTraverse, traverse}, {0, NULL}};
  static Spec spec = {"extension.Faulty", 32, 0, kHasGc | kHasVersionTag, slots};
  programsPid = getpid();
  fault = strdup(how);
  return PyType_FromSpec(&spec);
}
