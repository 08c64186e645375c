// Works out which address an interrupted thread was using, with Zydis. Without it, no access is ever found.
#pragma once
#include <ucontext.h>

#include "core/stacks/registers.h"

namespace tidemark::numa {

struct Access {
  uintptr_t pc;
  uintptr_t address;  // 0 if there is none, or it cannot be told.
  bool writes;
  bool isThreadLocal;
};

void loadDecoder();
bool hasDecoder();

// The access of the instruction that is about to run, as after a page fault.
Access nextAccess(const ucontext_t& context);
// An interrupt is delivered only after a slow instruction ends. So this gives the access of the previous instruction,
// if that can be worked out.
Access slowAccess(const ucontext_t& context);

inline uintptr_t pcOf(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RIP]; }

// For the unwinder, which takes `pc` to lie just after the place.
inline Registers registersAt(const ucontext_t& context, uintptr_t instruction) {
  const greg_t* values = context.uc_mcontext.gregs;
  return {instruction + 1, static_cast<uintptr_t>(values[REG_RSP]), static_cast<uintptr_t>(values[REG_RBP])};
}

}  // namespace tidemark::numa
