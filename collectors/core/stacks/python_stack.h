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
  TM_INLINE uint64_t walk() { return thread_ != nullptr ? walkUnlessSame() : 0; }
  // The PyThreadState that was found last. It may have been freed since.
  const char* threadState() const { return thread_; }
  // Whether the last walk passed through importlib.
  bool isImporting() const { return importing_; }
  // Appends the words that a walk reads. Returns the new end, or null if they would pass `limit`.
  Check* copyChecks(Check* end, const Check* limit) const;
  // The Node record of the last walk, which gave `hash`. It needs process.tables.
  Ref node(uint64_t hash);
  Ref nodeWithoutImportlib(uint64_t hash);

 private:
  struct Call {
    uint64_t key;
    const char* code;
    int offset;
    bool entry;
    bool inImportlib;
  };

  uint64_t walkUnlessSame();
  uint64_t walk(const PythonLayout& layout);
  Ref makeNode(bool withImportlib);
  Ref frameOf(const Call& call);

  const PythonLayout* layout_;
  const char* thread_;
  Vector<Call> calls_;  // Innermost first.
  size_t depth_;
  bool importing_;
  uint64_t hash_;
  Vector<Check> checks_;  // Of the last walk, if it was deep.
  size_t checkCount_;
};

}  // namespace tidemark
