// Reads more of the calling thread's Python frames than a stack holds. It needs no GIL: only this thread changes them.
#pragma once
#include <string.h>

#include "core/stacks/python_fields.h"
#include "core/stacks/python_stack.h"

namespace tidemark::pools {

inline constexpr char kModuleCall[] = "_wrapped_call_impl";
inline constexpr char kModuleFile[] = "torch/nn/modules/module.py";

class PythonFrame {
 public:
  // The innermost, which is false if there is none.
  static PythonFrame current();
  PythonFrame caller() const { return {layout_, pointer(frame_, layout_->frameCaller)}; }
  explicit operator bool() const { return frame_ != nullptr; }

  // These take ASCII only. A name has no class.
  TM_INLINE bool isNamed(const char* name) const { return textEndsWith(plainNameOffset(*layout_), name, true); }
  TM_INLINE bool isInFile(const char* ending) const { return textEndsWith(layout_->codeFile, ending, false); }
  // The string object. Only for a frame that is known to have code.
  const char* file() const { return pointer(code(), layout_->codeFile); }
  // Whether it is that of an nn.Module's __call__.
  bool isModuleCall() const {
    return TM_LIKELY(load(moduleCallName_) != nullptr) ? name() == moduleCallName_ : learnModuleCall();
  }
  // Differs for each instruction of each function.
  uint64_t place() const;
  // Its variables, with its arguments. Only for a frame that is known to have code, and they need the GIL.
  size_t localCount() const;
  const char* local(size_t index) const;
  // Only for a frame that is known to have that many: another may hold a stale word there.
  const char* argument(int index) const;
  // Of the first argument, or null.
  const char* className() const;

 private:
  friend class ModuleCalls;

  PythonFrame(const PythonLayout* layout, const char* frame) : layout_(layout), frame_(frame) {}

  const char* code() const { return untagged(pointer(frame_, layout_->frameCode)); }
  // The string object, which copies of the code share. Null if the frame has no code.
  const char* name() const { return isLive(code(), python.codeType) ? pointer(code(), layout_->codeName) : nullptr; }
  bool learnModuleCall() const;
  TM_INLINE bool textEndsWith(int codeField, const char* ending, bool isWhole) const;

  // It lives as long as PyTorch does, so once it is known no text need be compared.
  static inline const char* moduleCallName_;

  const PythonLayout* layout_;
  const char* frame_;
};

// Each operator asks several times, so the reads are left for the compiler to share.
TM_INLINE bool PythonFrame::textEndsWith(int codeField, const char* ending, bool isWhole) const {
  if (!isLive(code(), python.codeType)) return false;
  const char* text = pointer(code(), codeField);
  if (!isLive(text, python.stringType)) return false;
  const auto length = field<size_t>(text, kStringLength);
  const size_t wanted = strlen(ending);
  const auto flags = field<uint8_t>(text, kStringState);
  if ((isWhole ? length != wanted : length < wanted) || (flags & 0x20) == 0) return false;
  const size_t width = flags >> 2 & 7;
  const char* letter =
      text + ((flags & 0x40) != 0 ? layout_->asciiText : layout_->wideText) + (length - wanted) * width;
  for (; *ending != 0; ending++, letter += width) {
    if (*letter != *ending) return false;
  }
  return true;
}

// The calling thread's calls of nn.Modules, from the innermost outward. It walks the thread's stack, which the hooks
// of the heap need anyway, and then reads no frame between those calls.
class ModuleCalls {
 public:
  ModuleCalls(PythonStack& stack, const PythonFrame& innermost);
  explicit operator bool() const { return level_ != 0; }
  PythonFrame frame() const { return {layout_, stack_.frameAt(level_)}; }
  void next() { level_ = stack_.markedOutside(level_); }
  // Whether the stack was walked, which it is not until a module has been called.
  bool hasWalked() const { return hasWalked_; }

 private:
  PythonStack& stack_;
  const PythonLayout* layout_;
  size_t level_ = 0;
  bool hasWalked_ = false;
};

}  // namespace tidemark::pools
