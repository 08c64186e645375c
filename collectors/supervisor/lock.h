// A lock between processes on any host. Parallel file systems often keep flock and fcntl locks to one node, so it is a
// symbolic link, which is made atomically everywhere and names its owner from its first moment.
#pragma once
#include "supervisor/proc_files.h"

namespace tidemark {

class FileLock : Scoped {
 public:
  explicit FileLock(const Path& path);
  ~FileLock();

  // Returns 0 or an errno. After EEXIST it has paused, and the caller tries again.
  int tryToTake();

 private:
  void breakIfAbandoned();

  Path path_;
  char owner_[160];
  bool held_ = false;
  unsigned pauseUs_ = 2000;
  uint64_t seen_ = 0;  // Stands for the holder that we wait for.
  uint64_t seenSinceNs_ = 0;
};

}  // namespace tidemark
