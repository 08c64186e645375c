// PyTorch's libraries call their own exported functions through the dynamic linker, so preloading replaces them.
#pragma once
#include "core/loader/loaded_file.h"

// Declares a hook under a mangled name, and `original::name()`, which gives PyTorch's own function or null.
#define TM_TORCH_HOOK(Result, name, symbol, ...)                    \
  TM_EXPORT Result name(__VA_ARGS__) __asm__(symbol);               \
  namespace original {                                              \
  static auto name() {                                              \
    static void* next;                                              \
    if (load(next) == nullptr) store(next, nextDefinition(symbol)); \
    return reinterpret_cast<Result (*)(__VA_ARGS__)>(next);         \
  }                                                                 \
  }                                                                 \
  Result name(__VA_ARGS__)
