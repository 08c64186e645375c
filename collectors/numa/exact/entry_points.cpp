// What code calls that was compiled with the flags of `tidemark env --numa-flags`: ThreadSanitizer's interface, and the
// wrapped string functions. Built alone, it counts nothing, and is what such a program links against and runs with.
#include <string.h>

#include "core/base.h"

#ifdef TIDEMARK_EXACT
#include "numa/exact/counter.h"
using tidemark::numa::countAccess;
using tidemark::numa::countRange;
#else
TM_INLINE void countAccess(uintptr_t /*pc*/, uintptr_t /*address*/, bool /*writes*/) {}
TM_INLINE void countRange(uintptr_t /*pc*/, uintptr_t /*address*/, size_t /*bytes*/, bool /*writes*/) {}
#endif

#define TM_ENTRY extern "C" TM_EXPORT
#define TM_PC reinterpret_cast<uintptr_t>(__builtin_return_address(0))
#define TM_COUNT(address, writes) countAccess(TM_PC, reinterpret_cast<uintptr_t>(address), writes)

namespace {

using Wide = unsigned __int128;

// Every atomic operation is made sequentially consistent, which serves for any order.
template <class T, class Change>
TM_INLINE T update(T* target, Change change) {
  for (T seen = *const_cast<volatile T*>(target);;) {
    const T found = __sync_val_compare_and_swap(target, seen, static_cast<T>(change(seen)));
    if (found == seen) return seen;
    seen = found;
  }
}

template <class T>
TM_INLINE T loadAtomically(T* source) {
  return __atomic_load_n(source, __ATOMIC_SEQ_CST);
}
TM_INLINE Wide loadAtomically(Wide* source) { return __sync_val_compare_and_swap(source, 0, 0); }

template <class T>
TM_INLINE bool compareAndExchange(T* target, T* expected, T desired) {
  const T wanted = *expected;
  const T found = __sync_val_compare_and_swap(target, wanted, desired);
  if (found != wanted) *expected = found;
  return found == wanted;
}

// GCC reports the assignment of a large struct as ranges, and may then call memcpy or memset for it.
struct Reported {
  const void* address;
  size_t bytes;
  uintptr_t pc;
};
thread_local Reported lastWritten;

TM_INLINE void countCopy(uintptr_t pc, const void* to, const void* from, size_t bytes) {
  constexpr uintptr_t kSameStatementBytes = 128;
  const Reported last = lastWritten;
  lastWritten.address = nullptr;
  if (last.address == to && last.bytes == bytes && pc - last.pc < kSameStatementBytes) return;
  if (from != nullptr) countRange(pc, reinterpret_cast<uintptr_t>(from), bytes, false);
  countRange(pc, reinterpret_cast<uintptr_t>(to), bytes, true);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators

#define TM_DEFINE_ACCESS(name, writes) \
  TM_ENTRY void __tsan_##name(void* address) { TM_COUNT(address, writes); }
#define TM_DEFINE_ACCESSES(bytes)                \
  TM_DEFINE_ACCESS(read##bytes, false)           \
  TM_DEFINE_ACCESS(write##bytes, true)           \
  TM_DEFINE_ACCESS(unaligned_read##bytes, false) \
  TM_DEFINE_ACCESS(unaligned_write##bytes, true)

TM_DEFINE_ACCESSES(1)
TM_DEFINE_ACCESSES(2)
TM_DEFINE_ACCESSES(4)
TM_DEFINE_ACCESSES(8)
TM_DEFINE_ACCESSES(16)
TM_DEFINE_ACCESS(vptr_read, false)
TM_DEFINE_ACCESS(vptr_update, true)

#define TM_DEFINE_UPDATE(bits, T, name, result)                            \
  TM_ENTRY T __tsan_atomic##bits##_##name(T* target, T value, int) {       \
    TM_COUNT(target, true);                                                \
    return update(target, [=]([[maybe_unused]] T old) { return result; }); \
  }
#define TM_DEFINE_EXCHANGE(bits, T, name)                                                                   \
  TM_ENTRY int __tsan_atomic##bits##_compare_exchange_##name(T* target, T* expected, T desired, int, int) { \
    TM_COUNT(target, true);                                                                                 \
    return compareAndExchange(target, expected, desired);                                                   \
  }
#define TM_DEFINE_ATOMICS(bits, T)                                                                    \
  TM_ENTRY T __tsan_atomic##bits##_load(T* source, int) {                                             \
    TM_COUNT(source, false);                                                                          \
    return loadAtomically(source);                                                                    \
  }                                                                                                   \
  TM_ENTRY T __tsan_atomic##bits##_compare_exchange_val(T* target, T expected, T desired, int, int) { \
    TM_COUNT(target, true);                                                                           \
    return __sync_val_compare_and_swap(target, expected, desired);                                    \
  }                                                                                                   \
  TM_DEFINE_EXCHANGE(bits, T, strong)                                                                 \
  TM_DEFINE_EXCHANGE(bits, T, weak)                                                                   \
  TM_DEFINE_UPDATE(bits, T, store, value)                                                             \
  TM_DEFINE_UPDATE(bits, T, exchange, value)                                                          \
  TM_DEFINE_UPDATE(bits, T, fetch_add, old + value)                                                   \
  TM_DEFINE_UPDATE(bits, T, fetch_sub, old - value)                                                   \
  TM_DEFINE_UPDATE(bits, T, fetch_and, old& value)                                                    \
  TM_DEFINE_UPDATE(bits, T, fetch_or, old | value)                                                    \
  TM_DEFINE_UPDATE(bits, T, fetch_xor, old ^ value)                                                   \
  TM_DEFINE_UPDATE(bits, T, fetch_nand, ~(old & value))

TM_DEFINE_ATOMICS(8, uint8_t)
TM_DEFINE_ATOMICS(16, uint16_t)
TM_DEFINE_ATOMICS(32, uint32_t)
TM_DEFINE_ATOMICS(64, uint64_t)
TM_DEFINE_ATOMICS(128, Wide)

// Clang calls the second form, from version 15 on.
#define TM_DEFINE_STRING_FUNCTIONS(prefix)                                   \
  TM_ENTRY void* prefix##memset(void* to, int byte, size_t bytes) {          \
    memset(to, byte, bytes);                                                 \
    return countCopy(TM_PC, to, nullptr, bytes), to;                         \
  }                                                                          \
  TM_ENTRY void* prefix##memcpy(void* to, const void* from, size_t bytes) {  \
    memcpy(to, from, bytes);                                                 \
    return countCopy(TM_PC, to, from, bytes), to;                            \
  }                                                                          \
  TM_ENTRY void* prefix##memmove(void* to, const void* from, size_t bytes) { \
    memmove(to, from, bytes);                                                \
    return countCopy(TM_PC, to, from, bytes), to;                            \
  }

TM_DEFINE_STRING_FUNCTIONS(__wrap_)
TM_DEFINE_STRING_FUNCTIONS(__tsan_)

// NOLINTEND(bugprone-macro-parentheses)

TM_ENTRY void __tsan_read_range(void* address, size_t bytes) {
  countRange(TM_PC, reinterpret_cast<uintptr_t>(address), bytes, false);
}

TM_ENTRY void __tsan_write_range(void* address, size_t bytes) {
  lastWritten = {address, bytes, TM_PC};
  countRange(TM_PC, reinterpret_cast<uintptr_t>(address), bytes, true);
}

TM_ENTRY void __tsan_atomic_thread_fence(int /*order*/) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
TM_ENTRY void __tsan_atomic_signal_fence(int /*order*/) {}
TM_ENTRY void __tsan_init() {}
TM_ENTRY void __tsan_func_entry(void* /*caller*/) {}
TM_ENTRY void __tsan_func_exit() {}
TM_ENTRY void __tsan_ignore_thread_begin() {}
TM_ENTRY void __tsan_ignore_thread_end() {}
