// A stop by ptrace cuts some system calls short, as a signal would. The program must not notice.
#pragma once
#include <sys/user.h>

#include "core/base.h"

namespace tidemark::scan {

// What an interrupted system call returns inside the kernel.
constexpr long kRestartIfAsked = -512;  // By SA_RESTART.
constexpr long kRestartAlways = -513;
constexpr long kRestartUnlessHandled = -514;
constexpr long kContinueUnlessHandled = -516;

#ifdef __x86_64__
// A blocking write to a pipe or a socket, and a receive with MSG_WAITALL, return what they had transferred so far.
// This changes the registers of such a thread so that it transfers the rest first. Returns whether it did.
bool finishTransferOnResuming(user_regs_struct& registers);
#endif

}  // namespace tidemark::scan
