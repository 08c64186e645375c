#include "core/process/sandbox.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/process/settings.h"

namespace tidemark {
namespace {

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif
constexpr int kMaxFilters = 32;
constexpr uint32_t kMaxInstructions = 2 * BPF_MAXINSNS;

// From the best to the worst.
enum class Verdict : uint8_t { Allowed, Refused, Fatal };

struct Filter {
  uint32_t start;
  uint32_t length;  // 0 once it is withdrawn.
};

// A forked child inherits the filters, and so keeps these.
Filter filters[kMaxFilters];
sock_filter instructions[kMaxInstructions];
int filterCount;
uint32_t instructionCount;
int unstoredFilters;
bool isLandlocked;
thread_local pid_t filteredChild;

uint32_t compute(uint16_t operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return right != 0 ? left / right : 0;
    case BPF_OR:
      return left | right;
    case BPF_AND:
      return left & right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << (right & 31);
    case BPF_RSH:
      return left >> (right & 31);
    default:
      return -left;
  }
}

bool holds(uint16_t comparison, uint32_t left, uint32_t right) {
  switch (comparison) {
    case BPF_JEQ:
      return left == right;
    case BPF_JGT:
      return left > right;
    case BPF_JGE:
      return left >= right;
    default:
      return (left & right) != 0;
  }
}

// Classic BPF, which only jumps forward. The kernel may not have checked the filter yet, so nothing in it is trusted.
uint32_t evaluate(const sock_filter* code, uint32_t length, const seccomp_data& call) {
  uint32_t accumulator = 0;
  uint32_t index = 0;
  uint32_t memory[BPF_MEMWORDS] = {};
  for (uint64_t at = 0; at < length; at++) {
    const auto [operation, ifTrue, ifFalse, constant] = code[at];
    const uint32_t operand = BPF_SRC(operation) == BPF_X ? index : constant;
    uint32_t& cell = memory[constant % BPF_MEMWORDS];
    switch (BPF_CLASS(operation)) {
      case BPF_LD:
      case BPF_LDX: {
        uint32_t value = BPF_MODE(operation) == BPF_LEN   ? sizeof call
                         : BPF_MODE(operation) == BPF_MEM ? cell
                                                          : constant;
        if (BPF_MODE(operation) == BPF_ABS && constant <= sizeof call - sizeof value) {
          memcpy(&value, reinterpret_cast<const char*>(&call) + constant, sizeof value);
        }
        (BPF_CLASS(operation) == BPF_LD ? accumulator : index) = value;
        break;
      }
      case BPF_ST:
        cell = accumulator;
        break;
      case BPF_STX:
        cell = index;
        break;
      case BPF_ALU:
        if (BPF_OP(operation) == BPF_DIV && operand == 0) return 0;
        accumulator = compute(BPF_OP(operation), accumulator, operand);
        break;
      case BPF_JMP:
        at += BPF_OP(operation) == BPF_JA                      ? constant
              : holds(BPF_OP(operation), accumulator, operand) ? ifTrue
                                                               : ifFalse;
        break;
      case BPF_RET:
        return BPF_RVAL(operation) == BPF_A ? accumulator : constant;
      default:
        BPF_MISCOP(operation) == BPF_TAX ? index = accumulator : accumulator = index;
    }
  }
  return 0;
}

// A filter may hold for one thread only. It is taken to hold for all, which is safe.
Verdict judge(long number, const long (&arguments)[6]) {
  if (load(unstoredFilters) != 0) return Verdict::Fatal;
  seccomp_data call{static_cast<int>(number), kArchitecture, reinterpret_cast<uintptr_t>(&judge), {}};
  memcpy(call.args, arguments, sizeof call.args);
  Verdict worst = Verdict::Allowed;
  for (int i = 0; i < lesser(load(filterCount), kMaxFilters); i++) {
    const uint32_t length = load(filters[i].length);
    if (length == 0) continue;
    const uint32_t action = evaluate(instructions + filters[i].start, length, call) & SECCOMP_RET_ACTION_FULL;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) continue;
    worst = greater(worst, action == SECCOMP_RET_ERRNO ? Verdict::Refused : Verdict::Fatal);
  }
  return worst;
}

bool isDenied(const char* path, int flags) {
  const int file = kernel::open(path, flags, 0600);
  if (file >= 0) kernel::close(file);
  return file == -EACCES;
}

struct SystemCall {
  long number;
  long arguments[6];
};

constexpr long kReadWrite = PROT_READ | PROT_WRITE;

constexpr SystemCall kEssentialCalls[] = {{SYS_rt_sigprocmask, {-1}}, {SYS_rt_sigprocmask, {2}}, {SYS_getpid, {}}};

// A new image that is refused one of these could not even say so.
constexpr SystemCall kStartingCalls[] = {
    {SYS_openat, {AT_FDCWD, 0, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC}},
    {SYS_ftruncate, {}},
    {SYS_mmap, {0, 0, kReadWrite, MAP_SHARED}},
};

// All else that the heap collector may ask of the kernel, with the arguments that filters commonly look at.
constexpr SystemCall kHeapCalls[] = {
    {SYS_mmap, {0, 0, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}},
    {SYS_madvise, {0, 0, MADV_DONTDUMP}},
    {SYS_madvise, {0, 0, MADV_DONTFORK}},
    {SYS_madvise, {0, 0, MADV_HUGEPAGE}},
    {SYS_madvise, {0, 0, MADV_NOHUGEPAGE}},
    {SYS_clock_gettime, {CLOCK_THREAD_CPUTIME_ID}},
    {SYS_prctl, {PR_GET_NAME}},
    {SYS_prlimit64, {0, RLIMIT_FSIZE}},
    {SYS_futex, {0, FUTEX_WAIT_PRIVATE}},
    {SYS_futex, {0, FUTEX_WAKE_OP_PRIVATE}},
    {SYS_mremap, {0, 0, 0, MREMAP_MAYMOVE}},
};
constexpr long kOtherHeapCalls[] = {SYS_truncate, SYS_fstatfs,     SYS_msync,       SYS_uname,      SYS_getppid,
                                    SYS_gettid,   SYS_getcwd,      SYS_readlinkat,  SYS_newfstatat, SYS_faccessat,
                                    SYS_tgkill,   SYS_sigaltstack, SYS_sched_yield, SYS_utimensat,  SYS_renameat,
                                    SYS_getxattr, SYS_getuid,      SYS_geteuid,     SYS_getgid,     SYS_getegid,
                                    SYS_mincore,  SYS_getrusage};
constexpr long kNumaCalls[] = {SYS_perf_event_open, SYS_move_pages, SYS_get_mempolicy, SYS_timer_create,
                               SYS_sched_getaffinity};

}  // namespace

bool kernel::isForbidden(long number, const long (&arguments)[6]) {
  return TM_UNLIKELY(load(filterCount) != 0) && judge(number, arguments) != Verdict::Allowed;
}

int expectFilter(const sock_fprog* filter) {
  const auto isReadable = [](const void* start, size_t bytes) {
    const auto first = reinterpret_cast<uintptr_t>(start);
    for (uintptr_t at = first; at < first + bytes; at = roundUp(at + 1, 4096)) {
      if (!kernel::isReadable(at)) return false;
    }
    return true;
  };
  // Under an earlier filter that forbids the probe, no memory seems readable.
  const bool canProbe = sandboxAllowsRecording();
  if (canProbe && (!isReadable(filter, sizeof *filter) || filter->len == 0 || filter->len > BPF_MAXINSNS ||
                   !isReadable(filter->filter, filter->len * sizeof(sock_filter)))) {
    return -1;
  }
  const int handle = atomicAdd(filterCount, 1) - 1;
  const uint32_t end = canProbe ? atomicAdd(instructionCount, filter->len) : UINT32_MAX;
  if (handle >= kMaxFilters || end > kMaxInstructions) return atomicAdd(unstoredFilters, 1), kMaxFilters;
  filters[handle].start = end - filter->len;
  memcpy(instructions + filters[handle].start, filter->filter, filter->len * sizeof(sock_filter));
  store(filters[handle].length, filter->len);
  return handle;
}

void withdrawFilter(int handle) {
  if (handle == kMaxFilters) atomicAdd(unstoredFilters, -1);
  if (handle >= 0 && handle < kMaxFilters) store(filters[handle].length, 0);
}

void forbidEverything() {
  atomicAdd(filterCount, 1);
  atomicAdd(unstoredFilters, 1);
}

bool sandboxAllowsRecording() {
  for (const SystemCall& call : kEssentialCalls) {
    if (kernel::isForbidden(call.number, call.arguments)) return false;
  }
  return true;
}

void expectLandlock() { store(isLandlocked, true); }

void noteFilterOfVforkChild() { filteredChild = kernel::pid(); }

bool sandboxAllowsNewImage(const char* captures, const char* collector) {
  if (filteredChild != 0 && filteredChild == kernel::pid()) return false;
  // Landlock does not show in access(), so the files are really opened.
  if (load(isLandlocked) && (isDenied(captures, O_TMPFILE | O_RDWR) || isDenied(collector, O_RDONLY))) return false;
  if (load(filterCount) == 0) return true;
  bool isFatal = false;
  for (const SystemCall& call : kStartingCalls) isFatal |= kernel::isForbidden(call.number, call.arguments);
  for (const SystemCall& call : kHeapCalls) isFatal |= judge(call.number, call.arguments) == Verdict::Fatal;
  for (const long number : kOtherHeapCalls) isFatal |= judge(number, {}) == Verdict::Fatal;
  for (const long number : kNumaCalls) isFatal |= settings.numa && judge(number, {}) == Verdict::Fatal;
  return !isFatal && sandboxAllowsRecording();
}

}  // namespace tidemark
