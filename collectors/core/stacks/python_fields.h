// Reads the fields of CPython's objects, and the text of its strings.
#pragma once
#include <string.h>

#include "core/stacks/python_runtime.h"

namespace tidemark {

inline constexpr int kReferences = 0;  // In every object.
inline constexpr int kType = 8;
inline constexpr int kStringLength = 16;
inline constexpr int kStringHash = 24;
inline constexpr int kStringState = 32;

template <class T>
TM_INLINE T field(const char* object, ptrdiff_t offset) {
  T value;
  memcpy(&value, object + offset, sizeof value);  // NOLINT(bugprone-sizeof-expression): T may be a pointer
  return value;
}

TM_INLINE const char* pointer(const char* object, ptrdiff_t offset) { return field<const char*>(object, offset); }

// A frame that is being torn down may point to a dying object.
TM_INLINE bool isLive(const char* object, const void* type) {
  return object != nullptr && pointer(object, kType) == type && field<int64_t>(object, kReferences) > 0;
}

inline constexpr uint8_t kOwnedByCStack = 3;

// Such a frame marks where native code entered the interpreter.
TM_INLINE bool marksNativeCall(const PythonLayout& layout, const char* frame) {
  return layout.frameOwner >= 0 && field<uint8_t>(frame, layout.frameOwner) == kOwnedByCStack;
}

TM_INLINE const char* innermostFrame(const PythonLayout& layout, const char* thread) {
  const char* frame = pointer(thread, layout.threadFrame);
  return frame != nullptr && layout.cFrameFrame >= 0 ? pointer(frame, layout.cFrameFrame) : frame;
}

// Writes as much of a string as fits, in UTF-8. Returns "?" for any other object.
const char* copyString(const PythonLayout& layout, const char* string, char* text, size_t capacity);

}  // namespace tidemark
