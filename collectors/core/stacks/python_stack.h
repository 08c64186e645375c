// The Python frames of the calling thread. They are read without the GIL: only this thread changes them, and they
// keep their code alive.
#pragma once
#include "core/process/arena.h"
#include "core/stacks/python_runtime.h"

namespace tidemark {

// Must start zeroed.
class PythonStack {
 public:
  // Returns a hash of the stack, or 0 if there is none.
  TM_INLINE uint64_t walk() {
    const PythonLayout* layout = load(python.layout);
    return layout != nullptr ? walk(*layout) : 0;
  }
  // The Node record of the last walk, which gave `hash`. It needs process.tables.
  Ref node(uint64_t hash);

 private:
  struct Call {
    uint64_t key;
    const char* code;
    int offset;
    bool entry;
  };

  uint64_t walk(const PythonLayout& layout);
  Ref frameOf(const Call& call);

  const PythonLayout* layout_;
  Vector<Call> calls_;  // Innermost first.
  size_t depth_;
};

}  // namespace tidemark
