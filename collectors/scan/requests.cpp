#include "scan/requests.h"

#include "core/process/thread.h"
#include "core/scan_request.h"
#include "scan/scan.h"

#ifdef __x86_64__

// In the order in which the entry leaves them on the stack.
struct SavedRegisters {
  long rax;
  uintptr_t rbp;
  uintptr_t others[13];
};

extern "C" {
tidemark::ScanRequest tidemarkRequest;
uintptr_t tidemarkSavedSp;
alignas(64) char tidemarkVectorState[4096];
alignas(64) char tidemarkRequestStack[64 << 10];
extern const char tidemarkEntry[], tidemarkEntryEnd[];
void tidemarkServe(SavedRegisters& saved);
}

// The mask 0xff covers x87, SSE, AVX and AVX-512.
asm(R"(
  .pushsection .text
  .hidden tidemarkEntry, tidemarkEntryEnd
  .globl tidemarkEntry, tidemarkEntryEnd
tidemarkEntry:
  mov %rsp, tidemarkSavedSp(%rip)
  lea tidemarkRequestStack + 65536(%rip), %rsp
  pushfq
  .irp name, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rbp, rax
  push %\name
  .endr
  cld
  mov $0xff, %eax
  xor %edx, %edx
  xsave64 tidemarkVectorState(%rip)
  mov %rsp, %rdi
  call tidemarkServe
  mov $0xff, %eax
  xor %edx, %edx
  xrstor64 tidemarkVectorState(%rip)
  .irp name, rax, rbp, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
  pop %\name
  .endr
  popfq
  mov tidemarkSavedSp(%rip), %rsp
  jmp *tidemarkRequest(%rip)
tidemarkEntryEnd:
  .popsection
)");

namespace tidemark::scan {
namespace {

// What an interrupted system call returns inside the kernel.
constexpr long kRestartIfAsked = -512;  // By SA_RESTART.
constexpr long kRestartAlways = -513;
constexpr long kRestartUnlessHandled = -514;
constexpr long kContinueUnlessHandled = -516;

// Whether a signal that came during the scan would have ended the call.
bool wouldBeInterrupted(long result, uint64_t programsMask) {
  uint64_t pending = 0;
  kernel::call(SYS_rt_sigpending, &pending, sizeof pending);
  for (pending &= ~programsMask; pending != 0 && result != kRestartAlways; pending &= pending - 1) {
    uintptr_t action[4] = {};  // The handler, and then the flags.
    kernel::call(SYS_rt_sigaction, __builtin_ctzll(pending) + 1, nullptr, action, sizeof pending);
    if (action[0] > 1 && (result != kRestartIfAsked || (action[1] & SA_RESTART) == 0)) return true;
  }
  return false;
}

// Does what the kernel would have done on the way back to the program.
void resumeSystemCall(long& result, uint64_t programsMask) {
  const long number = tidemarkRequest.systemCall;
  const bool wasCut = (result <= kRestartIfAsked && result >= kRestartUnlessHandled) ||
                      result == kContinueUnlessHandled || (result == -EINTR && number != SYS_close);
  if (number < 0 || !wasCut) return;
  if (wouldBeInterrupted(result, programsMask)) {
    result = -EINTR;
  } else {
    result = result == kContinueUnlessHandled ? SYS_restart_syscall : number;
    tidemarkRequest.resumeAt -= 2;  // The length of the instruction.
  }
}

}  // namespace

void acceptRequests() {
  const auto addressOf = [](const void* place) { return reinterpret_cast<uintptr_t>(place); };
  tidemarkRequest.entry = {addressOf(tidemarkEntry), addressOf(tidemarkEntryEnd) - addressOf(tidemarkEntry)};
  tidemarkRequest.stack = {addressOf(tidemarkRequestStack), sizeof tidemarkRequestStack + 1};
  scanRequestAddress = addressOf(&tidemarkRequest);
  if (isRecording()) process.capture.writer().scanRequest = scanRequestAddress;
}

}  // namespace tidemark::scan

using namespace tidemark;  // NOLINT: the entry calls it by its plain name

__attribute__((used)) void tidemarkServe(SavedRegisters& saved) {
  constexpr uintptr_t kRedZone = 128;
  const SignalsBlocked blocked;
  store(tidemarkRequest.isServing, 1);
  WriterRecord& writer = process.capture.writer();
  atomicAdd(writer.requestsBegun, 1);
  if (!isInCollector() && !process.scans.lock.isHeld()) {
    const Registers at{tidemarkRequest.resumeAt + 1, tidemarkSavedSp, saved.rbp};
    scan::run(ScanCause::Request, {at, {reinterpret_cast<uintptr_t>(&saved), sizeof saved}, kRedZone});
    atomicAdd(writer.requestsServed, 1);
  }
  scan::resumeSystemCall(saved.rax, blocked.earlierMask());
  store(tidemarkRequest.isServing, 0);
  atomicAdd(writer.requestsEnded, 1);
}

#else

void tidemark::scan::acceptRequests() {}

#endif
