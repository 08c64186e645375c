// The Python frames of the calling thread. They are read without the GIL: only this thread changes them, and they
// keep their code alive. A walk keeps those of the previous walk's outer frames that are unchanged, which is usually
// all.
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
    if (layout_ == nullptr || python.isFinalizing() != 0) {
      thread_ = nullptr;
    } else if (!isPinned_ || thread_ == nullptr) {
      thread_ = python.threadState();
    }
  }
  // Returns a hash of the stack, or 0 if there is none.
  TM_INLINE uint64_t walk() { return thread_ != nullptr ? walkUnlessSame() : 0; }
  void forget() { depth_ = 0; }
  // Call just after a walk, if the innermost frame is in a call of native code that will end with `unpin`. Until then
  // no outer frame can change, so a walk that finds that frame checks no other.
  static void pin() { isPinned_ = true; }
  static void unpin() { isPinned_ = false; }
  // Has later walks link the calls of the function whose name is this string object.
  void mark(const char* name) {
    if (markedName_ != name) markedName_ = name, forget();
  }
  // Of the last walk, where the outermost frame has level 1. The innermost marked call outside a level, or 0.
  size_t markedOutside(size_t level) { return calls_[level - 1].markedLevel; }
  size_t innermostMarked() { return markedOutside(depth_ + 1); }
  const char* frameAt(size_t level) { return calls_[level].frame; }
  // The PyThreadState that was found last. It may have been freed since.
  const char* threadState() const { return thread_; }
  // Whether the last walk passed through importlib.
  bool isImporting() { return depth_ > 0 && calls_[depth_].isImporting; }
  // Whether its innermost frame outside importlib is installed code. It needs process.tables.
  bool endsInInstalledCode();
  // Tells apart all that nodeWithoutImportlib and isImporting do. The last walk must have found a stack.
  TM_INLINE uint64_t shortHash() {
    const Call& call = calls_[depth_];
    return call.shortHash != 0 ? call.shortHash ^ call.isImporting : call.hash;
  }
  // Appends the words that a walk reads. Returns the new end, or null if they would pass `limit`.
  Check* copyChecks(Check* end, const Check* limit) const;
  // The Node record of the last walk, which gave `hash`. It needs process.tables.
  Ref node(uint64_t hash);
  Ref nodeWithoutImportlib();

 private:
  struct Call {
    // While these words are as they were, so is the call.
    const char* frame;
    uintptr_t instruction;
    const char* code;
    Check identity;

    uint64_t hash;       // Of this call and all outer ones.
    uint64_t shortHash;  // The same without importlib's.
    uint64_t key;
    uint32_t moduleLevel;  // Of the innermost module that is being imported, from this call outward, or 0.
    uint32_t markedLevel;  // Likewise, of the innermost marked call.
    Ref nodes[2];          // Without importlib's frames and with them, or 0 if they were not needed yet.
    int offset;
    bool isShown;
    bool entry;        // If it is not shown, this is for the next one that is.
    bool inImportlib;  // If it is not shown, this is of the last one that is.
    bool isImporting;  // It or an outer call is in importlib.
  };

  uint64_t walkUnlessSame();
  uint64_t walkChanges(const PythonLayout& layout, const char* frame, size_t changed);
  size_t changedLevel(const PythonLayout& layout, size_t level);
  uint16_t& levelHint(const char* frame) { return levelHints_[reinterpret_cast<uintptr_t>(frame) / 32 % kLevelHints]; }
  static bool runsSameCode(const PythonLayout& layout, const Call& call);
  static bool isUnchanged(const PythonLayout& layout, const Call& call);
  void read(const PythonLayout& layout, const char* frame, size_t level);
  bool servesInstalledModule(size_t level);
  Ref makeNode(bool withImportlib);
  Ref frameOf(const Call& call);

  // Outside the collector's memory, so that it can be cleared without a RecursionGuard.
  static inline thread_local bool isPinned_;

  const PythonLayout* layout_;
  const char* thread_;
  const char* markedName_;
  Vector<Call> calls_;  // Outermost first. calls_[0] stands for no frame.
  size_t depth_;
  Vector<const char*> frames_;  // Innermost first.
  // By a frame's address, the level that it may have had in the last walk.
  static constexpr size_t kLevelHints = 256;
  uint16_t levelHints_[kLevelHints];
};

}  // namespace tidemark
