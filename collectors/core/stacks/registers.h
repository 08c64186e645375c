#pragma once
#include <signal.h>
#include <ucontext.h>

#include "core/kernel.h"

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
// In a frame of Go without locals.
inline constexpr uintptr_t kGoBpBelowSp = 0;

// A call pushes the return address, just below the CFA.
TM_INLINE uintptr_t usualPcSlot(uintptr_t cfa, uintptr_t /*bpSlot*/) { return cfa - 8; }
TM_INLINE uintptr_t withoutSignature(uintptr_t pc) { return pc; }
inline bool isUndescribedSignalReturn(uintptr_t /*pc*/) { return false; }
#elif defined(__aarch64__)
inline constexpr unsigned kDwarfBp = 29;
inline constexpr unsigned kDwarfSp = 31;
inline constexpr size_t kSignalPc = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.pc);
inline constexpr size_t kSignalSp = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.sp);
inline constexpr size_t kSignalBp = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs[29]);
inline constexpr uintptr_t kGoBpBelowSp = 8;

// A function stores the frame pointer and the return address as a pair.
TM_INLINE uintptr_t usualPcSlot(uintptr_t cfa, uintptr_t bpSlot) { return bpSlot != 0 ? bpSlot + 8 : cfa - 8; }
// Pointer authentication signs a return address in its top bits.
TM_INLINE uintptr_t withoutSignature(uintptr_t pc) { return pc << 16 >> 16; }

// The kernel's trampoline has no unwind data. It is `mov x8, #139; svc #0`.
inline bool isUndescribedSignalReturn(uintptr_t pc) {
  const auto* code = reinterpret_cast<const uint32_t*>(pc);
  return pc % 4 == 0 && kernel::isReadable(pc) && kernel::isReadable(pc + 4) && code[0] == 0xd2801168 &&
         code[1] == 0xd4000001;
}
#else
#error "Tidemark records on x86-64 and aarch64 only"
#endif

}  // namespace tidemark
