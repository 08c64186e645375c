// The memory controller of our cgroup, version 1 or 2.
#pragma once
#include "supervisor/proc_files.h"

namespace tidemark {

class Cgroup {
 public:
  // `process` is the folder that holds the files `cgroup` and `mountinfo`.
  explicit Cgroup(const char* process = "/proc/self");

  // The tightest limit on this cgroup or one above it, or 0 for none.
  uint64_t limitBytes() const { return limitBytes_; }
  // The use that counts against that limit, or kUnknown.
  int64_t usedBytes() const;
  // The part of that use which the kernel cannot drop, as it does page cache, or kUnknown.
  int64_t heldBytes() const;
  // How many processes the kernel has ever killed here for want of memory, or kUnknown.
  int64_t oomKills() const;

  struct FileNames {
    const char* limit;
    const char* used;
    const char* events;
    const char* held[6];  // Lines of memory.stat. The first must be there.
  };

 private:
  void climb(char* folder, size_t mountLength);

  const FileNames* names_ = nullptr;
  uint64_t limitBytes_ = 0;
  char nearest_[PATH_MAX] = "";
  char limited_[PATH_MAX] = "";
};

}  // namespace tidemark
