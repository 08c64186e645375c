// An array of JAX, with what misleads a scan in the real one: a long way to its buffer, a list of all arrays, a client
// that they share, and old pointers to the structures of others.
#include <cstdlib>

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace {

constexpr int kStructures = 8;
constexpr int kMostArrays = 64;

struct Structure {
  void* old;
  void* self;
  void* inner;
};

struct Array {
  void* header[2];
  Array* previous;
  Structure** client;
  Structure* outermost;
  char rest[600];
};

Array* latest;
Structure* innermost;
int count;

}  // namespace

extern "C" void* PyType_FromSpec(void* spec);  // NOLINT: Python's name

EXPORTED void* arrayType() {
  static void* noSlots[2];
  static struct {
    const char* name = "jaxlib._jax.ArrayImpl";
    int basicBytes = sizeof(Array);
    int itemBytes = 0;
    unsigned flags = 0;
    void* slots = noSlots;
  } spec;
  return PyType_FromSpec(&spec);
}

// It has a pointer to each array's last structure.
EXPORTED Structure** client() {
  static auto** structures = static_cast<Structure**>(calloc(kMostArrays, sizeof(void*)));
  return structures;
}

// Without an array, only the client has the buffer.
EXPORTED void wrap(Array* array, void* buffer) {
  Structure* const earlier = innermost;
  Structure* structure = client()[count++] = innermost = new Structure{nullptr, nullptr, buffer};
  if (array == nullptr) return;
  for (int i = 1; i < kStructures; i++) {
    structure = new Structure{nullptr, nullptr, structure};
    structure->self = structure;
  }
  if (count % 2 == 0) structure->old = earlier;
  array->previous = latest;
  array->client = client();
  array->outermost = structure;
  latest = array;
}
