#include "core/counters/fault_cost.h"

#include <sys/mman.h>

namespace tidemark {
namespace {

constexpr uint64_t kProbedBytes = 512 << 10;
constexpr uint32_t kSamplesPerProbe = 32;

uint64_t nsOf(timeval time) { return time.tv_sec * 1'000'000'000ULL + time.tv_usec * 1000ULL; }

// Adds [pages, ns] to `total`, if the kernel served the pages with the faults that were expected.
void probe(bool isHuge, uint64_t (&total)[2]) {
  const uint64_t bytes = isHuge ? kHugePageBytes : kProbedBytes;
  const uint64_t step = isHuge ? kHugePageBytes : getpagesize();
  void* mapping = kernel::map(bytes + step, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  if (mapping == nullptr) return;
  auto* start = reinterpret_cast<volatile char*>(roundUp(reinterpret_cast<uintptr_t>(mapping), step));
  kernel::call(SYS_madvise, mapping, bytes + step, isHuge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  const uint64_t startNs = threadCpuNs();
  for (uint64_t offset = 0; offset < bytes; offset += step) start[offset] = 1;
  const uint64_t ns = threadCpuNs() - startNs;
  unsigned char last = 0;
  kernel::call(SYS_mincore, start + bytes - getpagesize(), 1, &last);
  kernel::call(SYS_munmap, mapping, bytes + step);
  if ((last & 1) == 0) return;
  atomicAdd(total[1], ns);
  atomicAdd(total[0], bytes / getpagesize());
}

// Early samples are probed more often, so that a short run has a few probes too.
bool isDue(uint32_t& samples) {
  const uint32_t number = atomicAdd(samples, 1);
  return number % (number < kSamplesPerProbe ? kSamplesPerProbe / 4 : kSamplesPerProbe) == 0;
}

}  // namespace

Usage readUsage(int who) {
  rusage usage{};
  kernel::call(SYS_getrusage, who, &usage);
  return {static_cast<uint64_t>(usage.ru_minflt + usage.ru_majflt), nsOf(usage.ru_utime), nsOf(usage.ru_stime)};
}

uint64_t threadCpuNs() {
  timespec time{};
  kernel::call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

void measureFaultCost(bool hadHugePages) {
  ProcessRecord& record = *process.record;
  if (isDue(process.faultedSamples[0])) probe(false, record.smallPageProbes);
  if (hadHugePages && isDue(process.faultedSamples[1])) probe(true, record.hugePageProbes);
  const Usage usage = readUsage(RUSAGE_SELF);
  atomicRaise(record.faults, usage.faults);
  atomicRaise(record.systemNs, usage.systemNs);
}

}  // namespace tidemark
