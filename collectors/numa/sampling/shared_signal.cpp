#include "numa/sampling/shared_signal.h"

#include "core/loader/loaded_file.h"
#include "numa/sampling/sampler.h"
#include "numa/sampling/signal_mask.h"

namespace tidemark::numa {
namespace {

using Action = struct sigaction;

void (*sampleHandler)(ucontext_t&);
Action programsAction;
// Signals whose handlers block ours without having asked to, by their number less one.
uint64_t shielded;

int realAction(int signal, const Action* action, Action* old) { return TM_NEXT(sigaction)(signal, action, old); }
bool hasHandler(const Action& action) { return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN; }

// A socket's urgent data comes as SI_KERNEL.
bool isOurs(const siginfo_t& info) {
  return info.si_code == POLL_IN || (info.si_code == SI_TIMER && info.si_value.sival_int == kTimerValue);
}

// The program's signal stack may be just large enough for the kernel's frame.
void sampleOnOurStack(ucontext_t& context) {
  if (self.signalStack.contains(reinterpret_cast<uintptr_t>(&context))) return sampleHandler(context);
  ucontext_t* argument = &context;
  uintptr_t top = self.signalStack.start + self.signalStack.bytes;
  void (*handler)(ucontext_t&) = sampleHandler;
  asm volatile("xchg %%rsp, %%rbx; call *%%rax; mov %%rbx, %%rsp"
               : "+D"(argument), "+b"(top), "+a"(handler)
               :
               : "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
                 "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

void runProgramsHandler(siginfo_t* info, ucontext_t* context) {
  const Action action = programsAction;
  if (!hasHandler(action)) return;
  if ((action.sa_flags & SA_RESETHAND) != 0) programsAction.sa_handler = SIG_DFL;
  const uint64_t own = (action.sa_flags & SA_NODEFER) != 0 ? 0 : kSignalBit;
  changeRealMask(SIG_SETMASK, bitsOf(context->uc_sigmask) | bitsOf(action.sa_mask) | own);
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(kSignal, info, context) : action.sa_handler(kSignal);
}

void onSignal(int /*signal*/, siginfo_t* info, void* opaque) {
  auto* context = static_cast<ucontext_t*>(opaque);
  if (isOurs(*info)) {
    const KeepErrno keep;
    if (self.signalStack.bytes != 0) sampleOnOurStack(*context);
  } else if (self.blocksSignal) {
    holdPending(*info, *context);
  } else {
    runProgramsHandler(info, context);
  }
}

// Our signals interrupt no system call, so the program alone decides whether those are restarted.
void install() {
  Action ours{};
  ours.sa_sigaction = onSignal;
  ours.sa_flags =
      SA_SIGINFO | SA_ONSTACK | (hasHandler(programsAction) ? programsAction.sa_flags & SA_RESTART : SA_RESTART);
  sigfillset(&ours.sa_mask);
  realAction(kSignal, &ours, nullptr);
}

int replaceProgramsAction(const Action* action, Action* old) {
  const SignalsBlocked blocked;
  const Action before = programsAction;
  if (action != nullptr && isWatched()) {
    programsAction = *action;
    install();
  } else if (action != nullptr) {
    realAction(kSignal, action, nullptr);
  }
  if (old != nullptr) *old = before;
  return 0;
}

// A sample must not land on a signal stack that a handler is already using: there may be no room for a second frame.
int replaceOtherAction(int signal, const Action* action, Action* old) {
  const uint64_t bit = uint64_t{1} << (signal - 1) % 64;
  const bool wasShielded = (load(shielded) & bit) != 0;
  Action changed = action != nullptr ? *action : Action{};
  const bool shields = (changed.sa_flags & SA_ONSTACK) != 0 && sigismember(&changed.sa_mask, kSignal) == 0;
  if (shields) sigaddset(&changed.sa_mask, kSignal);
  if (realAction(signal, action != nullptr ? &changed : nullptr, old) != 0) return -1;
  if (old != nullptr && wasShielded) sigdelset(&old->sa_mask, kSignal);
  if (action != nullptr && shields != wasShielded && isWatched()) __atomic_xor_fetch(&shielded, bit, __ATOMIC_ACQ_REL);
  return 0;
}

sighandler_t replaceProgramsHandler(sighandler_t handler, int flags) {
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  replaceProgramsAction(&action, &action);
  return action.sa_handler;
}

bool isOurStack(const stack_t& stack) {
  return self.signalStack.bytes != 0 && reinterpret_cast<uintptr_t>(stack.ss_sp) == self.signalStack.start;
}

void useOurStackIfNone() {
  stack_t stack{};
  kernel::call(SYS_sigaltstack, nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) == 0 || self.signalStack.bytes == 0) return;
  stack = {reinterpret_cast<void*>(self.signalStack.start), 0, self.signalStack.bytes};
  kernel::call(SYS_sigaltstack, &stack, nullptr);
}

}  // namespace

void takeSignal(void (*handler)(ucontext_t&)) {
  sampleHandler = handler;
  realAction(kSignal, nullptr, &programsAction);
  install();
  api::onSignalsForbidden([] {
    const Action ignored{};  // That is the default.
    realAction(kSignal, &ignored, nullptr);
    api::notice("numa-stopped", "the program's sandbox forbids signal handlers, so later accesses were not sampled");
  });
}

void admitSignal(AddressRange stack) {
  self.signalStack = stack;
  useOurStackIfNone();
  unblockInSecret();
}

bool dropSignalStack() {
  stack_t stack{};
  kernel::call(SYS_sigaltstack, nullptr, &stack);
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (isOurStack(stack) && kernel::call(SYS_sigaltstack, &none, nullptr) != 0) return false;
  self.signalStack = {};
  return true;
}

}  // namespace tidemark::numa

using namespace tidemark;        // NOLINT: the hooks must be global
using namespace tidemark::numa;  // NOLINT

TM_HOOK int sigaction(int signal, const Action* action, Action* old) noexcept {
  if (image.pid == 0) return realAction(signal, action, old);
  return signal == kSignal ? replaceProgramsAction(action, old) : replaceOtherAction(signal, action, old);
}

TM_HOOK sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (number != kSignal || image.pid == 0 || handler == SIG_ERR) return TM_NEXT(signal)(number, handler);
  return replaceProgramsHandler(handler, SA_RESTART);
}

// What `signal` is in a program that was compiled for strict ISO C.
TM_HOOK sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {  // NOLINT: libc's name
  if (number != kSignal || image.pid == 0 || handler == SIG_ERR) return TM_NEXT(__sysv_signal)(number, handler);
  return replaceProgramsHandler(handler, SA_RESETHAND | SA_NODEFER);
}

TM_HOOK sighandler_t sysv_signal(int number, sighandler_t handler) noexcept __attribute__((alias("__sysv_signal")));

TM_HOOK int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  if (TM_NEXT(sigaltstack)(stack, old) != 0) return -1;
  if (old != nullptr && isOurStack(*old)) *old = {nullptr, SS_DISABLE, 0};
  if (stack != nullptr) useOurStackIfNone();
  return 0;
}
