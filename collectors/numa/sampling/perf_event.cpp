#include "numa/sampling/perf_event.h"

#include <asm/perf_regs.h>
#include <sys/mman.h>

#include "core/kernel.h"

namespace tidemark::numa {
namespace {

constexpr size_t kDataBytes = 4096;
constexpr size_t kRingBytes = 2 * kDataBytes;
constexpr uint64_t kSamplePageSize = 1 << 22;  // PERF_SAMPLE_DATA_PAGE_SIZE

// The words of a sample, in the kernel's order.
enum Word { kHeader, kPc, kAddress, kCpu, kRegisterAbi, kSp, kPageSize, kWords };
static_assert(PerfEvent::kCapacity * kWords * 8 < kDataBytes);

int openEvent(unsigned kind, uint64_t period, uint64_t fields) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = kind;
  attributes.sample_period = period;
  attributes.sample_type = fields;
  attributes.sample_regs_user = 1 << PERF_REG_X86_SP;
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  return static_cast<int>(kernel::call(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

bool signalThisThread(int file, int signal) {
  const f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(kernel::call(SYS_gettid))};
  return kernel::call(SYS_fcntl, file, F_SETOWN_EX, &owner) == 0 &&
         kernel::call(SYS_fcntl, file, F_SETSIG, signal) == 0 && kernel::call(SYS_fcntl, file, F_SETFL, O_ASYNC) == 0;
}

}  // namespace

bool PerfEvent::open(unsigned kind, uint64_t period, int signal) {
  constexpr uint64_t kFields = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER;
  int file = lacksPageSizes ? -EINVAL : openEvent(kind, period, kFields | kSamplePageSize);
  if (file == -EINVAL && (file = openEvent(kind, period, kFields)) >= 0) lacksPageSizes = true;
  if (file < 0) return false;
  ring_ = static_cast<perf_event_mmap_page*>(kernel::map(kRingBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file));
  if (ring_ != nullptr && signal != 0 && !signalThisThread(file, signal)) close();
  kernel::close(file);
  return ring_ != nullptr;
}

void PerfEvent::close() {
  if (perf_event_mmap_page* ring = exchange(ring_, nullptr)) kernel::call(SYS_munmap, ring, kRingBytes);
}

bool PerfEvent::next(uint64_t end, PerfSample& sample) {
  while (ring_ != nullptr && ring_->data_tail < end) {
    const uint64_t at = ring_->data_tail;
    const auto* data = reinterpret_cast<const uint64_t*>(ring_) + kDataBytes / 8;
    const auto word = [&](Word index) { return data[(at / 8 + index) % (kDataBytes / 8)]; };
    const auto type = static_cast<uint32_t>(word(kHeader));
    const uint64_t bytes = word(kHeader) >> 48;
    sample = {word(kPc), word(kAddress), word(kSp), static_cast<uint32_t>(word(kCpu)),
              bytes > kPageSize * 8 ? word(kPageSize) : 0};
    store(ring_->data_tail, bytes != 0 ? at + bytes : end);
    if (type == PERF_RECORD_SAMPLE) return true;
  }
  return false;
}

// The first write to a ring is a fault itself.
void PerfEvent::skipAll() {
  while (ring_ != nullptr && hasMore(end())) store(ring_->data_tail, end());
}

}  // namespace tidemark::numa
