#pragma once
#include "census/census.h"
#include "supervisor/collector_memory.h"
#include "supervisor/proc_files.h"
#include "supervisor/series.h"

namespace tidemark {

inline uint64_t minus(uint64_t from, uint64_t amount) { return from - lesser(from, amount); }

// Where and when samples are written.
struct Sampling {
  Capture& capture;
  census::Census& census;
  uint32_t program;
  const char* profile;
  bool profileInMemory;  // On tmpfs, the kernel counts a capture as shared memory.
  uint64_t nowNs;
  uint64_t stepNs;
  bool isAttached;
};

// One process of the tree, across its execs. All its figures leave the collector's memory out.
class WatchedProcess {
 public:
  WatchedProcess(pid_t pid, uint64_t startTime) : pid_(pid), startTime_(startTime) {}

  // Returns false if the process has no memory of its own now.
  bool sample(const ProcessStat& stat, const Sampling& sampling);
  void raiseHighWater(Capture& capture, uint64_t bytes);
  void release() { collector_.release(); }

  // Asks the kernel for the process's Pss, which walks its page tables.
  void measureShare();
  // Call when all have been measured: what it has released meanwhile may already count in full for another. Returns
  // false if it has ended or called exec.
  bool confirmShare();
  // Its part of the tree's total: as last measured, plus the change in its resident memory since. That leaves out the
  // pages that it has mapped since, which the tree may have had already.
  uint64_t shareBytes() const;
  // The part of that which is file pages. Kernels before 5.3 do not tell, and then it is taken to be all that it maps.
  uint64_t fileShareBytes() const { return minus(lesser(latest_.fileBytes, measured_.fileBytes), othersFileBytes_); }
  uint64_t newFileBytes() const { return minus(latest_.fileBytes, measured_.fileBytes); }
  uint64_t newSharedBytes() const { return minus(latest_.sharedMemoryBytes, measured_.sharedMemoryBytes); }

  const WriterRecord* writer() const { return collector_.writer(); }
  pid_t pid() const { return pid_; }
  uint64_t startTime() const { return startTime_; }
  const ResidentSampleRecord& latest() const { return latest_; }

 private:
  uint64_t highWater(uint64_t markBytes, uint64_t residentBytes, bool isAttached);

  pid_t pid_;
  uint64_t startTime_;
  pid_t thread_ = 0;  // The main thread, unless that has exited.
  uint64_t image_ = 0;
  uint64_t othersBytes_ = 0;  // The part of its resident memory that counts for other processes.
  uint64_t othersFileBytes_ = 0;
  uint64_t mappedFileBytes_ = 0;  // With the collector's.
  uint64_t releasedBytes_ = 0;    // Since the latest sample.
  uint64_t earlierMarkBytes_ = 0;
  bool isCounted_ = false;
  CollectorMemory collector_;
  ResidentSampleRecord latest_{};
  ResidentSampleRecord measured_{};  // The sample that `othersBytes_` goes with.
  Series<ResidentSampleRecord, &ResidentSampleRecord::residentBytes> series_;
};

}  // namespace tidemark
