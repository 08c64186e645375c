#include "supervisor/watched_process.h"

namespace tidemark {
namespace {

// Until it calls exec, the child of vfork or posix_spawn shows all its parent's memory as its own.
bool borrowsParentsMemory(pid_t pid, pid_t parent) {
  constexpr int kCompareMemory = 1;  // KCMP_VM
  const long order = kernel::call(SYS_kcmp, pid, parent, kCompareMemory, 0, 0);
  if (order >= 0) return order == 0;
  // Containers deny kcmp. A true fork starts with almost none of its parent's file pages.
  const ProcFile child(Path(pid, "statm"));
  return strcmp(child.text(), ProcFile(Path(parent, "statm")).text()) == 0;
}

}  // namespace

bool WatchedProcess::sample(const ProcessStat& stat, const Sampling& sampling) {
  if (stat.forkedWithoutExec && borrowsParentsMemory(pid_, stat.parent)) return false;
  thread_ = pid_;
  if (!stat.hasMemory) forEachNumberIn(Path(pid_, "task"), [&](pid_t thread) { thread_ = thread; });
  const bool newImage = stat.hasMemory && stat.image != image_;
  if (newImage) {
    collector_.release();
    collector_ = {};
    isCounted_ = false;
  }
  collector_.find(sampling.profile, pid_, thread_);

  const ProcFile status(Path(thread_, "status"));
  if (writer() != nullptr && load(writer()->scanEdges) % 2 != 0 && latest_.pid != 0) return true;
  if (status.number("VmRSS:") == kUnknown) return false;
  const uint64_t captureBytes = collector_.fileBytes();
  latest_.pid = pid_;
  latest_.monotonicNs = sampling.nowNs;
  latest_.anonymousBytes = minus(status.bytes("RssAnon:"), collector_.privateBytes());
  mappedFileBytes_ = status.bytes("RssFile:");
  latest_.fileBytes = minus(mappedFileBytes_, sampling.profileInMemory ? 0 : captureBytes);
  latest_.sharedMemoryBytes = minus(status.bytes("RssShmem:"), sampling.profileInMemory ? captureBytes : 0);
  const uint64_t parts = status.bytes("RssAnon:") + status.bytes("RssFile:") + status.bytes("RssShmem:");
  latest_.collectorBytes = parts - latest_.anonymousBytes - latest_.fileBytes - latest_.sharedMemoryBytes;
  latest_.residentBytes = minus(status.bytes("VmRSS:"), latest_.collectorBytes);
  latest_.virtualBytes = minus(status.bytes("VmSize:"), captureBytes + collector_.privateBytes());
  latest_.swapBytes = status.bytes("VmSwap:");
  latest_.highWaterBytes = highWater(status.bytes("VmHWM:"), status.bytes("VmRSS:"), sampling.isAttached);
  releasedBytes_ = 0;
  series_.add(sampling.capture, latest_, sampling.stepNs);
  // The program itself is watched from its start, so that not even a sudden peak is missed.
  const bool isWorthCounting = static_cast<uint32_t>(pid_) == sampling.program ||
                               latest_.anonymousBytes + latest_.sharedMemoryBytes >= census::kLeastBytes / 4;
  if (!isCounted_ && isWorthCounting && writer() != nullptr) {
    isCounted_ = true;
    sampling.census.watch(pid_, stat.forkedWithoutExec && writer()->isAttached == 0 ? stat.parent : 0,
                          collector_.path());
  }

  if (newImage) {
    image_ = stat.image;
    // Until it is measured, a forked child is taken to share all it has, and a new image only its files.
    measured_ = latest_;
    if (!stat.forkedWithoutExec) measured_.sharedMemoryBytes = 0;
    othersBytes_ = stat.forkedWithoutExec ? latest_.residentBytes : latest_.fileBytes;
    othersFileBytes_ = latest_.fileBytes;
  }
  return true;
}

// Until the kernel's mark moves on, it may tell of a scan, or of the time before the recording. Resetting it would
// change what the program's getrusage says.
uint64_t WatchedProcess::highWater(uint64_t markBytes, uint64_t residentBytes, bool isAttached) {
  const bool isOfScan = writer() != nullptr && markBytes <= load(writer()->scanMarkBytes);
  if (isOfScan) markBytes = writer()->highWaterBytes;
  if (isAttached && earlierMarkBytes_ == 0) earlierMarkBytes_ = markBytes;
  const uint64_t sampledBytes = greater(latest_.highWaterBytes, residentBytes);
  if (markBytes == earlierMarkBytes_) return sampledBytes;
  return isOfScan ? greater(markBytes, sampledBytes) : markBytes;
}

void WatchedProcess::raiseHighWater(Capture& capture, uint64_t bytes) {
  if (writer() != nullptr) bytes = greater(bytes, writer()->highWaterBytes);
  series_.amendLatest(capture, [&](auto& sample) { sample.highWaterBytes = greater(sample.highWaterBytes, bytes); });
}

void WatchedProcess::measureShare() {
  const ProcFile rollup(Path(thread_, "smaps_rollup"));
  if (rollup.number("Pss:") == kUnknown) return;
  // While a mapping is being removed, its pages are in the sample but no longer in this file.
  const uint64_t residentBytes = greater(rollup.bytes("Rss:"), latest_.residentBytes + latest_.collectorBytes);
  othersBytes_ = minus(residentBytes, rollup.bytes("Pss:"));
  const bool tellsFiles = rollup.number("Pss_File:") != kUnknown;
  othersFileBytes_ = tellsFiles ? minus(mappedFileBytes_, rollup.bytes("Pss_File:")) : 0;
  measured_ = latest_;
}

bool WatchedProcess::confirmShare() {
  const ProcFile status(Path(thread_, "status"));
  releasedBytes_ = minus(latest_.residentBytes + latest_.collectorBytes, status.bytes("VmRSS:"));
  const ProcessStat stat = readStat(thread_);
  return stat.hasMemory && stat.image == image_;
}

uint64_t WatchedProcess::shareBytes() const {
  return minus(latest_.residentBytes, othersBytes_ + releasedBytes_ + newFileBytes() + newSharedBytes());
}

}  // namespace tidemark
