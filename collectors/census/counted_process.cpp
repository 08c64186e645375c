#include "census/counted_process.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "supervisor/capture_header.h"
#include "supervisor/cgroup.h"
#include "supervisor/clock.h"

namespace tidemark::census {
namespace {

uint64_t memoryLimit() {
  static uint64_t bytes;
  if (bytes == 0) bytes = Cgroup().limitBytes();
  if (bytes == 0) bytes = ProcFile(Path("/proc", "meminfo")).bytes("MemTotal:");
  return bytes;
}

}  // namespace

CountedProcess* CountedProcess::open(pid_t pid, pid_t forkedFrom, const char* capture) {
  auto* process = static_cast<CountedProcess*>(calloc(1, sizeof(CountedProcess)));
  if (process == nullptr) return nullptr;
  if (const int file = kernel::open(capture, O_RDWR | O_NOFOLLOW); file >= 0) {
    process->header_ = kernel::map(kHeaderBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file);
    kernel::close(file);
  }
  process->writer_ = process->header_ != nullptr ? writerIn(process->header_) : nullptr;
  process->path_ = strdup(capture);
  if (process->writer_ == nullptr || process->path_ == nullptr || process->writer_->censusDirectory == 0 ||
      clock_getcpuclockid(pid, &process->clock_) != 0) {
    return process->close(), nullptr;
  }
  process->pid_ = pid;
  process->forkedFrom_ = forkedFrom;
  process->image_ = readStat(pid).image;
  process->schedule_.start(
      {process->writer_->startMonotonicNs, memoryLimit(), forkedFrom != 0, process->writer_->isAttached != 0});
  if (process->writer_->isAttached != 0) process->listEarlierMappings();
  store(process->writer_->censusDueBytes, kLeastBytes);
  store(process->writer_->ownersDueBytes, process->owners_.dueBytes(0));
  return process;
}

void CountedProcess::listEarlierMappings() {
  findLine(Path(threadWithMemory(pid_), "maps"), [&](const char* text) {
    const MapsLine line(text);
    if (line.permissions[0] == 'r')
      earlier_.add({line.range.start, line.range.start + line.range.bytes, Holds::Unknown, 0});
    return false;
  });
}

void CountedProcess::close() {
  if (writer_ != nullptr) {
    store(writer_->censusDueBytes, 0);
    store(writer_->ownersDueBytes, 0);
    store(writer_->censusesDone, load(writer_->censusesAsked));
  }
  if (header_ != nullptr) munmap(header_, kHeaderBytes);
  if (output_ != nullptr) output_->close(), munmap(output_, sizeof *output_);
  owners_.clear();
  earlier_.release();
  free(path_);
  free(this);
}

bool CountedProcess::read(Level& level) {
  const ProcessStat stat = readStat(pid_);
  isGone_ = stat.state == 0 || stat.startTime != writer_->kernelStartTime || (stat.hasMemory && stat.image != image_) ||
            (stat.state == 'Z' && stat.threads <= 1) || writer_->stopped != 0;
  if (isGone_) return false;
  if (load(writer_->scanEdges) % 2 != 0) return false;
  const ProcFile status(Path(threadWithMemory(pid_), "status"));
  level = {status.bytes("VmRSS:") + status.bytes("HugetlbPages:"), status.bytes("RssFile:"), heapBytes(), stat.faults};
  return level.residentBytes > 0;
}

// The first count finds out where it is stored.
uint64_t CountedProcess::heapBytes() const {
  uint64_t bytes = 0;
  if (const int file = heapGaugeOffset_ != 0 ? kernel::open(path_, O_RDONLY) : -1; file >= 0) {
    kernel::call(SYS_pread64, file, &bytes, sizeof bytes, heapGaugeOffset_);
    kernel::close(file);
  }
  return bytes;
}

void CountedProcess::answerWithOwners() {
  const Ref running = load(writer_->runningTally);
  owners_.look(pid_, writer_->censusDirectory, running, cpuNs(clock_));
  if (output_ != nullptr && schedule_.lastCountNs() > lastOwnerNs_) {
    lastOwnerNs_ = kernel::monotonicNs();
    output_->append(PageOwnerRecord{{}, running, lastOwnerNs_});
  }
  store(writer_->ownersDueBytes, owners_.dueBytes(cpuNs(clock_)));
  store(writer_->areHeapsUnused, !owners_.hadPages());
  store(writer_->runningTally, 0);
  // Another thread may be waiting at a peak, and its ticket may be the earlier one. Then both wait for the count.
  if (load(writer_->censusesAsked) - load(writer_->censusesDone) > 1) return;
  atomicAdd(writer_->censusesDone, 1);
  kernel::call(SYS_futex, &writer_->censusesDone, FUTEX_WAKE, INT32_MAX);
}

uint64_t CountedProcess::serve(CountedProcess* parent) {
  if (load(writer_->runningTally) != 0 && load(writer_->censusesAsked) != load(writer_->censusesDone))
    answerWithOwners();
  const uint32_t asked = load(writer_->censusesAsked);
  const bool isAsked = asked != load(writer_->censusesDone);
  const uint64_t nowNs = kernel::monotonicNs();
  if (!isAsked && nowNs < nextLookNs_) return nextLookNs_;
  const uint64_t beforeNs = cpuNs();
  Level level{};
  const bool hasLevel = read(level);
  const uint64_t lookNs = cpuNs() - beforeNs;
  const bool hasRisen = level.residentBytes > schedule_.seenBytes();
  const Request request = !isAsked                              ? Request::None
                          : load(writer_->wantsLastCensus) != 0 ? Request::Last
                                                                : Request::Peak;
  if (hasLevel && schedule_.look(level, request, {nowNs, cpuNs(clock_)}) && !hasFailed_) {
    if (count(parent)) level.heapBytes = heapBytes(), schedule_.noteCounted(level);
    schedule_.noteCost(nowNs, cpuNs() - beforeNs);
  }
  if (hasRisen) atomicAdd(writer_->residentRises, 1);
  store(writer_->ownersDueBytes, hasFailed_ || isGone_ ? 0 : owners_.dueBytes(cpuNs(clock_)));
  store(writer_->censusDueBytes, hasFailed_ || isGone_ ? 0 : schedule_.nextPeakBytes({nowNs, cpuNs(clock_)}));
  store(writer_->censusDueFaults, parent != nullptr ? schedule_.nextCopyFaults() : 0);
  store(writer_->censusesDone, asked);
  if (isAsked) kernel::call(SYS_futex, &writer_->censusesDone, FUTEX_WAKE, INT32_MAX);
  return nextLookNs_ = kernel::monotonicNs() + greater(schedule_.pauseNs(nowNs), 200 * lookNs);
}

Capture* CountedProcess::output() {
  if (output_ != nullptr || hasFailed_) return output_;
  output_ = static_cast<Capture*>(kernel::map(sizeof(Capture), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS));
  if (output_ != nullptr && output_->openCensus(path_, *writer_) != 0)
    munmap(exchange(output_, nullptr), sizeof(Capture));
  hasFailed_ = output_ == nullptr;
  return output_;
}

bool CountedProcess::count(CountedProcess* parent) {
  // One page is looked at closely for each millisecond of the process's CPU time.
  const size_t samples = lesser<size_t>(greater<size_t>(cpuNs(clock_) / kMillisecondNs, 512), 8192);
  PageCount count(pid_, writer_->censusDirectory, owners_);
  if (forkedFrom_ != 0) count.inheritsFrom(parent != nullptr ? forkedFrom_ : 0);
  if (writer_->isAttached != 0) count.cameAfter(earlier_);
  const uint32_t scanEdges = load(writer_->scanEdges);
  const int error = count.run(samples);
  if (scanEdges % 2 != 0 || scanEdges != load(writer_->scanEdges)) return false;
  // It may have ended, or have called exec, meanwhile.
  if (const ProcessStat stat = readStat(pid_); stat.state == 0 || (stat.hasMemory && stat.image != image_))
    return false;
  if (error == EACCES || error == EPERM) {
    if (Capture* capture = output()) capture->append(NoticeRecord{{}, capture->text("resident-unseen"), 0});
    hasFailed_ = true;
  }
  if (error != 0 || output() == nullptr) return false;
  heapGaugeOffset_ = count.heapGauge() != 0 ? count.heapGauge() * uint64_t{8} + offsetof(GaugeRecord, live) : 0;
  count.write(*output_, parent != nullptr ? parent->output() : nullptr);
  return true;
}

}  // namespace tidemark::census
