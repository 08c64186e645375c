// Where CPython's objects keep what a scan reads. Offsets are in bytes, on 64-bit Linux, from each version's headers.
#pragma once
#include "core/stacks/python_fields.h"

namespace tidemark::scan {

using Object = const char*;

TM_INLINE uintptr_t addressOf(Object object) { return reinterpret_cast<uintptr_t>(object); }
TM_INLINE Object objectAt(uintptr_t address) { return reinterpret_cast<Object>(address); }

// These are the same in every version.
inline constexpr int kWord = 8;
inline constexpr int kObjectBytes = 16;
inline constexpr int kItemCount = 16;
inline constexpr int kListItems = 24;
inline constexpr int kDictKeys = 32;
inline constexpr int kDictValues = 40;
inline constexpr int kThreadInterpreter = 16;
inline constexpr int kTypeName = 24;
inline constexpr int kTypeBasicBytes = 32;
inline constexpr int kTypeItemBytes = 40;
inline constexpr int kTypeVectorcallOffset = 56;
inline constexpr int kTypeSequence = 104;
inline constexpr int kTypeMapping = 112;
inline constexpr int kTypeFlags = 168;
inline constexpr int kTypeTraverse = 184;
inline constexpr int kTypeWeakListOffset = 208;
inline constexpr int kTypeMethods = 232;
inline constexpr int kTypeMembers = 240;
inline constexpr int kTypeBase = 256;
inline constexpr int kTypeDict = 264;
inline constexpr int kTypeDictOffset = 288;
inline constexpr int kTypeAncestors = 344;  // Its __mro__.
inline constexpr int kTracebackNext = 16;
inline constexpr int kTracebackFrame = 24;

inline constexpr uint64_t kHasInlineValues = 1 << 2;
inline constexpr uint64_t kHasManagedDict = 1 << 4;
inline constexpr uint64_t kIsHeapType = 1 << 9;
inline constexpr uint64_t kHasVectorcall = 1 << 11;
inline constexpr uint64_t kHasGc = 1 << 14;
inline constexpr uint64_t kExtendsInt = 1 << 24;
inline constexpr uint64_t kExtendsList = 1 << 25;
inline constexpr uint64_t kExtendsTuple = 1 << 26;
inline constexpr uint64_t kExtendsString = 1 << 28;
inline constexpr uint64_t kExtendsDict = 1 << 29;
inline constexpr uint64_t kExtendsType = uint64_t{1} << 31;

// An object that the cycle collector tracks comes after the two links of its list.
inline constexpr int kGcLinkBytes = 16;

// -1: that version has no such field.
struct ObjectLayout {
  int minorVersion;
  int poolBytes;  // Of the allocator for small objects.
  int tupleItems;
  int typeSharedKeys;
  int functionCode;
  int functionGlobals;
  int functionDefaults;  // Those of the keyword arguments, and the closure, follow.
  int codeLocalNames;    // Before 3.11, the names of the free variables and of the cells follow.
  int codeStackSize;
  int frameGlobals;
  int frameLocals;
  int frameObjectFrame;
  int generatorFrame;
  int frameGenerator;
  int gcFrozenList;  // These two count from the list of the youngest generation.
  int gcIsCollecting;
};

inline constexpr ObjectLayout kObjectLayouts[] = {
    {9, 4096, 24, 864, 16, 24, 32, 72, 32, 48, 360, -1, -1, 96, 80, 176},
    {10, 16384, 24, 872, 48, 16, 56, 72, 32, 48, 352, -1, -1, 88, 80, 176},
    {11, 16384, 24, 872, 48, 16, 56, 96, 68, 8, 72, 24, 80, -1, 80, 176},
    {12, 16384, 24, 880, 48, 16, 56, 96, 64, 24, 72, 24, 72, -1, 80, 176},
    {13, 16384, 24, 880, 48, 16, 56, 96, 64, 24, 72, 24, 72, -1, 80, 176},
    {14, 16384, 32, 880, 48, 16, 56, 96, 64, 24, 80, 24, 72, -1, 72, 168},
    {15, 16384, 32, 888, 48, 16, 56, 96, 64, 24, 80, 24, 72, -1, 72, 104},
};

TM_INLINE Object typeOf(Object object) { return pointer(object, kType); }
TM_INLINE uint64_t flagsOf(Object type) { return field<uint64_t>(type, kTypeFlags); }
TM_INLINE size_t itemCount(Object object) { return greater<int64_t>(field<int64_t>(object, kItemCount), 0); }
// Since 3.12 the upper half of the word has flags.
TM_INLINE uint32_t referenceCount(Object object) { return field<uint32_t>(object, kReferences); }
// A freed object has 0 there, or the link of a free list.
TM_INLINE bool hasReferences(Object object) {
  return referenceCount(object) != 0 && field<uint16_t>(object, kReferences + 4) == 0;
}
// A link has flags in its lowest bits.
TM_INLINE Object nextLink(Object link) { return objectAt(field<uintptr_t>(link, 0) & -kWord); }
TM_INLINE Object previousLink(Object link) { return objectAt(field<uintptr_t>(link, kWord) & -kWord); }
// For an object whose type has kHasGc.
TM_INLINE bool isTracked(Object object) { return nextLink(object - kGcLinkBytes) != nullptr; }

}  // namespace tidemark::scan
