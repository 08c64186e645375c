// A function of our own in atexit's list would be visible. So each callable that the program registers has its
// vectorcall pointer led through here. When the main thread calls one from outside any Python code, atexit has begun.
#include "heap/python_atexit.h"

#include "core/process/thread.h"
#include "heap/python_methods.h"
#include "scan/python/containers.h"
#include "scan/python/cycle_checks.h"
#include "scan/scan.h"

namespace tidemark {
namespace {

using scan::Object;
using Vectorcall = Object (*)(Object callable, const Object* arguments, size_t count, Object names);

bool runsPythonCode(Object thread) {
  const PythonLayout& layout = *python.layout;
  Object frame = innermostFrame(layout, thread);
  while (frame != nullptr && scan::codeOfFrame(frame) == nullptr) frame = pointer(frame, layout.frameCaller);
  return frame != nullptr;
}

// A greenlet or an excepthook is called from outside Python code too. threading is shut down before atexit begins.
bool isThreadingAtWork() {
  const Object threading = scan::dictOfModule(scan::lookUp(scan::interpreter.modules, "threading"));
  const Object isShuttingDown = scan::lookUp(threading, "_SHUTTING_DOWN");
  return isShuttingDown != nullptr && isShuttingDown == python.file.find("_Py_FalseStruct");
}

TM_NOINLINE void scanIfAtexitBegins() {
  // A forked child has no capture until it allocates, and recording may have stopped.
  if (process.scans.hasAtexitBegun || !scan::hasInterpreter() || !ownsCapture()) return;
  const Object thread = python.threadState();
  if (thread == nullptr || pointer(thread, scan::kThreadInterpreter) != scan::interpreter.state) return;
  if (runsPythonCode(thread) || kernel::call(SYS_gettid) != process.pid || isThreadingAtWork()) return;
  process.scans.hasAtexitBegun = true;
  if (scan::isWorthAnotherWalk()) scan::runHere(ScanCause::BeforeAtexit);
}

// Functions, bound methods and each kind of built-in have a pointer of their own.
constexpr size_t kKinds = 6;
Vectorcall originals[kKinds];

template <size_t kKind>
Object call(Object callable, const Object* arguments, size_t count, Object names) {
  scanIfAtexitBegins();
  return originals[kKind](callable, arguments, count, names);
}

constexpr Vectorcall kHooks[kKinds] = {call<0>, call<1>, call<2>, call<3>, call<4>, call<5>};

void hookCallable(Object callable) {
  const Object type = scan::typeOf(callable);
  if ((scan::flagsOf(type) & (scan::kHasVectorcall | scan::kExtendsType)) != scan::kHasVectorcall) return;
  const uintptr_t address = scan::addressOf(callable) + field<ptrdiff_t>(type, scan::kTypeVectorcallOffset);
  Vectorcall& slot = *reinterpret_cast<Vectorcall*>(address);
  for (size_t kind = 0; kind < kKinds && slot != nullptr && slot != kHooks[kind]; kind++) {
    // Subinterpreters may each have a GIL.
    compareAndSwap(originals[kind], Vectorcall{}, slot);
    if (load(originals[kind]) == slot) return void(slot = kHooks[kind]);
  }
}

// Null unless `module` has such a built-in function.
PythonMethod* functionOf(Object module, const char* name, int flags) {
  const Object function = scan::lookUp(scan::dictOfModule(module), name);
  if (function == nullptr) return nullptr;
  if (strcmp(pointer(scan::typeOf(function), scan::kTypeName), "builtin_function_or_method") != 0) return nullptr;
  auto* method = field<PythonMethod*>(function, scan::kObjectBytes);
  return method->flags == flags ? method : nullptr;
}

Object (*originalRegister)(Object, Object, Object);
Object (*originalExecBuiltin)(Object, Object);

Object registerCallable(Object module, Object arguments, Object keywords) {
  if (scan::itemCount(arguments) > 0) hookCallable(scan::tupleItem(arguments, 0));
  return originalRegister(module, arguments, keywords);
}

// The import of a built-in module ends here, and its functions are already in it.
Object execBuiltin(Object importer, Object module) {
  if (originalRegister == nullptr && scan::isText(scan::lookUp(scan::dictOfModule(module), "__name__"), "atexit")) {
    PythonMethod* method = functionOf(module, "register", PythonMethod::kTakesTupleAndKeywords);
    if (method != nullptr) method->replace(registerCallable, originalRegister);
  }
  return originalExecBuiltin(importer, module);
}

}  // namespace

void watchAtexit() {
  const Object importer = scan::lookUp(scan::interpreter.modules, "_imp");
  PythonMethod* method = functionOf(importer, "exec_builtin", PythonMethod::kTakesOneArgument);
  if (method != nullptr && originalExecBuiltin == nullptr) method->replace(execBuiltin, originalExecBuiltin);
}

}  // namespace tidemark
