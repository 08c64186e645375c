// CuPy's pool calls the memory hooks of the current thread only. So as its module loads, the function by which it asks
// whether there are any is replaced with one that first adds ours. Everything here runs with the GIL held by CuPy.
#include "pools/cupy.h"

#include "core/api.h"
#include "core/loader/redirect.h"
#include "core/text_buffer.h"
#include "pools/blocks.h"
#include "pools/state.h"

namespace tidemark::pools {
namespace {

struct Object;

// PyMethodDef
struct Method {
  const char* name;
  Object* (*call)(Object* self, Object* arguments, Object* keywords);
  int flags;
  const char* documentation;
};

constexpr int kTakesKeywords = 3;  // METH_VARARGS | METH_KEYWORDS
constexpr char kHookName[] = "tidemark";

// Part of Python's stable ABI.
struct {
  Object* (*import)(const char*);
  Object* (*attribute)(Object*, const char*);
  Object* (*call)(Object*, Object*);
  Object* (*item)(Object*, const char*);
  int (*setItem)(Object*, const char*, Object*);
  Object* (*newModule)(const char*);
  int (*addFunctions)(Object*, const Method*);
  const char* (*capsuleName)(Object*);
  void* (*capsulePointer)(Object*, const char*);
  int (*setCapsulePointer)(Object*, void*);
  uint64_t (*number)(Object*);
  Object* (*build)(const char*, ...);
  void (*release)(Object*);
  void (*clearError)();
} py;

Object* (*startModule)();
int (*hadHooks)(int);
Object* hooksOfThread;
Object* hook;

bool bindPython() {
  const LoadedFile file = definerOf("PyImport_ImportModule", firstLinkMap());
  const auto bind = [&file](auto& function, const char* name) {
    function = reinterpret_cast<decltype(+function)>(file.find(name));
    return function != nullptr;
  };
  return file && bind(py.import, "PyImport_ImportModule") && bind(py.attribute, "PyObject_GetAttrString") &&
         bind(py.call, "PyObject_CallObject") && bind(py.item, "PyDict_GetItemString") &&
         bind(py.setItem, "PyMapping_SetItemString") && bind(py.newModule, "PyModule_New") &&
         bind(py.addFunctions, "PyModule_AddFunctions") && bind(py.capsuleName, "PyCapsule_GetName") &&
         bind(py.capsulePointer, "PyCapsule_GetPointer") && bind(py.setCapsulePointer, "PyCapsule_SetPointer") &&
         bind(py.number, "PyLong_AsUnsignedLongLongMask") && bind(py.build, "Py_BuildValue") &&
         bind(py.release, "Py_DecRef") && bind(py.clearError, "PyErr_Clear");
}

Event eventOf(Object* keywords) {
  const auto get = [keywords](const char* name) {
    Object* value = keywords != nullptr ? py.item(keywords, name) : nullptr;
    return value != nullptr ? py.number(value) : 0;
  };
  return {PoolOwner::Cupy, static_cast<int>(get("device_id")), get("mem_ptr"), get("mem_size"), get("size"),
          kUnknownReserve};
}

Object* ignore(Object* /*self*/, Object* /*arguments*/, Object* /*keywords*/) { return py.build(""); }

// A null address is a request that failed, or one for no bytes.
template <void (*kOnSuccess)(const Event&), void (*kOnFailure)(const Event&) = nullptr>
Object* report(Object* self, Object* arguments, Object* keywords) {
  const Event event = eventOf(keywords);
  if (const auto listener = event.address != 0 ? kOnSuccess : kOnFailure; listener && event.bytes != 0) listener(event);
  return ignore(self, arguments, keywords);
}

// A free is noted before it happens, since another thread may then get the address.
constexpr Method kMethods[] = {
    {"alloc_preprocess", ignore, kTakesKeywords, nullptr},
    {"alloc_postprocess", report<onReserved>, kTakesKeywords, nullptr},
    {"malloc_preprocess", ignore, kTakesKeywords, nullptr},
    {"malloc_postprocess", report<onAllocated, onRefused>, kTakesKeywords, nullptr},
    {"free_preprocess", report<onFreed>, kTakesKeywords, nullptr},
    {"free_postprocess", ignore, kTakesKeywords, nullptr},
    {},
};

int hasHooks(int skipDispatch) {
  const api::Unrecorded ours;
  Object* hooks = py.call(hooksOfThread, nullptr);
  if (hooks == nullptr || (py.item(hooks, kHookName) == nullptr && py.setItem(hooks, kHookName, hook) != 0)) {
    py.clearError();
  }
  py.release(hooks);
  return hadHooks(skipDispatch);
}

// Cython modules take each other's functions from these capsules, as they start.
bool replaceHasHooks() {
  Object* module = py.import("cupy.cuda.memory_hook");
  Object* exported = module != nullptr ? py.attribute(module, "__pyx_capi__") : nullptr;
  Object* capsule = exported != nullptr ? py.item(exported, "_has_memory_hooks") : nullptr;
  if (capsule == nullptr || (hooksOfThread = py.attribute(module, "get_memory_hooks")) == nullptr) return false;
  const char* signature = py.capsuleName(capsule);
  if (signature == nullptr || strcmp(signature, "int (int __pyx_skip_dispatch)") != 0) return false;
  if ((hook = py.newModule(kHookName)) == nullptr || py.addFunctions(hook, kMethods) != 0) return false;
  hadHooks = reinterpret_cast<int (*)(int)>(py.capsulePointer(capsule, signature));
  return py.setCapsulePointer(capsule, reinterpret_cast<void*>(hasHooks)) == 0;
}

void warnUnseen() {
  api::notice("pool-unseen",
              "this version of CuPy could not be hooked, so its arrays are missing from the pool space; "
              "call cupy.cuda.set_allocator(None) to have each show in the device space");
}

Object* startHookedModule() {
  if (hadHooks == nullptr && !replaceHasHooks()) {
    py.clearError();
    warnUnseen();
  }
  return startModule();
}

void hookModule(const LoadedFile& file) {
  startModule = reinterpret_cast<Object* (*)()>(file.find("PyInit_memory"));
  const Redirection start{"PyInit_memory", nullptr, reinterpret_cast<void*>(startHookedModule)};
  if (startModule != nullptr && !(bindPython() && redirectLookups(file, &start, 1))) warnUnseen();
}

}  // namespace

void hookIfCupy(const link_map* map) {
  if (!startsWith(baseName(map->l_name), "memory.")) return;
  if (strstr(map->l_name, "/cupy/cuda/memory.") != nullptr && tracesGpuMemory()) hookModule(LoadedFile(map));
}

}  // namespace tidemark::pools
