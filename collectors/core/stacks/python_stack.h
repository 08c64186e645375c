// The Python frames of the calling thread. They are read without the GIL: only this thread changes them, and they
// keep their code alive.
#pragma once
#include "core/process/arena.h"
#include "core/stacks/check.h"
#include "core/stacks/python_runtime.h"

namespace tidemark {

// Must start zeroed.
class PythonStack {
 public:
  // Call before a walk, and before its checks are compared.
  TM_INLINE void findThread() {
    layout_ = load(python.layout);
    // At the end, the main thread frees the states of threads that still run.
    thread_ = layout_ != nullptr && python.isFinalizing() == 0 ? python.threadState() : nullptr;
  }
  // Returns a hash of the stack, or 0 if there is none.
  TM_INLINE uint64_t walk() { return thread_ != nullptr ? walk(*layout_) : 0; }
  // Appends the words that a walk reads. Returns the new end, or null if they would pass `limit`.
  Check* copyChecks(Check* end, const Check* limit) const;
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
  const char* thread_;
  Vector<Call> calls_;  // Innermost first.
  size_t depth_;
};

}  // namespace tidemark
