// Names of functions and kernels, and the patterns that choose among them.
#pragma once
#include <string.h>

#include "core/text_buffer.h"

namespace tidemark::cuda {

// Whether one of `patterns`, a line each, matches all of `name`. `*` stands for any text, and `?` for any character.
bool matchesAny(const char* patterns, const char* name);

// A function's name as its user writes it: without a version, or the mark of per-thread streams.
struct PlainName {
  explicit PlainName(const char* name);
  char text[96];
};

// Null lists include everything and exclude nothing.
struct Filter {
  const char* include;
  const char* exclude;

  bool active() const { return include != nullptr || exclude != nullptr; }
  bool admits(const char* name) const;
  // A kernel goes by its symbol, its name with its namespaces, and its name alone.
  bool admitsKernel(const char* symbol) const;
};

}  // namespace tidemark::cuda
