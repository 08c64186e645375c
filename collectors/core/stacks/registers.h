#pragma once
#include <ucontext.h>

#include "core/base.h"

namespace tidemark {

// A frame's place. `pc` is a return address, so the call itself is at pc - 1.
struct Registers {
  uintptr_t pc;
  uintptr_t sp;
  uintptr_t bp;
};

// The frame that called the function in which this stands.
#define TM_CALLER                                                                \
  (tidemark::Registers{reinterpret_cast<uintptr_t>(__builtin_return_address(0)), \
                       reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()),       \
                       *static_cast<uintptr_t*>(__builtin_frame_address(0))})

// DWARF's numbers for the registers, and where a signal frame keeps them, from its stack pointer.
#if defined(__x86_64__)
inline constexpr unsigned kDwarfBp = 6;
inline constexpr unsigned kDwarfSp = 7;
inline constexpr size_t kSignalPc = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
inline constexpr size_t kSignalSp = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);
inline constexpr size_t kSignalBp = offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP]);
#else
#error "Tidemark records on x86-64 only"
#endif

}  // namespace tidemark
