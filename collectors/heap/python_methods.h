// Replaces the C function behind one of CPython's built-in methods. The program still sees the same object.
#pragma once
#include "core/loader/redirect.h"

namespace tidemark {

// PyMethodDef
struct PythonMethod {
  static constexpr int kTakesTupleAndKeywords = 3;
  static constexpr int kTakesNoArguments = 4;
  static constexpr int kTakesOneArgument = 8;

  const char* name;
  uintptr_t call;
  int flags;
  const char* help;

  // `original` is set first, since another thread may make the call at once.
  template <class Function>
  void replace(Function* hook, Function*& original) {
    original = reinterpret_cast<Function*>(call);
    set(hook);
  }

  template <class Function>
  void set(Function* function) {
    overwrite(LoadedFile::containing(reinterpret_cast<uintptr_t>(this)), &call, reinterpret_cast<uintptr_t>(function));
  }
};

}  // namespace tidemark
