// Reads the fields of CPython's objects, and the text of its strings.
#pragma once
#include <string.h>

#include "core/stacks/python_runtime.h"

namespace tidemark {

// The free-threaded build adds its `headerGrowth` to each of these but the first.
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

// The same for any build. Without the GIL, an object has a count for its own thread and one for the others.
TM_INLINE bool isLive(const PythonLayout& layout, const char* object, const void* type) {
  constexpr int kOwnReferences = 12;
  constexpr int kSharedReferences = 16;
  if (TM_LIKELY(!layout.isFreeThreaded())) return isLive(object, type);
  return object != nullptr && pointer(object, kType + layout.headerGrowth) == type &&
         (field<uint32_t>(object, kOwnReferences) != 0 || field<int64_t>(object, kSharedReferences) >> 2 != 0);
}

TM_INLINE int64_t lengthOfString(const PythonLayout& layout, const char* string) {
  return field<int64_t>(string, kStringLength + layout.headerGrowth);
}

// Its width is in bits 2 to 4. Bit 5 says that it is compact, and bit 6 that it is ASCII.
TM_INLINE unsigned stateOfString(const PythonLayout& layout, const char* string) {
  return field<uint16_t>(string, kStringState + layout.headerGrowth) >> layout.stringStateShift;
}

// Of a function's name without its class. Unlike the qualified name, it is interned, so its hash has been computed.
constexpr int plainNameOffset(const PythonLayout& layout) { return layout.codeFile + 8; }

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
