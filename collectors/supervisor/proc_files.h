// Reading the text files of /proc and /sys.
#pragma once
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

#include "core/text_buffer.h"

namespace tidemark {

inline constexpr int64_t kUnknown = -1;

class Path {
 public:
  Path(const char* folder, const char* name) { TextBuffer(text_).add(folder).add("/").add(name); }
  Path(pid_t pid, const char* name) { TextBuffer(text_).add("/proc/").addNumber(pid).add("/").add(name); }
  const char* text() const { return text_; }

 private:
  char text_[PATH_MAX];
};

// A short file, read whole. One that cannot be read is empty.
class ProcFile {
 public:
  explicit ProcFile(const Path& path);

  const char* text() const { return text_; }
  // The number that the file starts with, or kUnknown.
  int64_t number() const;
  // The number on the line that starts with `key`, or kUnknown.
  int64_t number(const char* key) const;
  // The same for a figure in kB; 0 if there is none.
  uint64_t bytes(const char* key) const { return greater<int64_t>(number(key), 0) * 1024; }

 private:
  char text_[16 << 10];
};

// From /proc/PID/stat. All zero if the process is gone.
struct ProcessStat {
  char state;
  bool forkedWithoutExec;
  bool hasMemory;
  pid_t parent;
  uint64_t threads;
  uint64_t faults;
  uint64_t reapedChildrensFaults;
  uint64_t startTime;
  uint64_t image;  // Changes with exec.
};

ProcessStat readStat(pid_t pid);

// Pids can be compared only within one of these. 0 if it is unknown.
uint64_t ownPidNamespace();

// Calls `visit` with each line, without its newline, until it returns true.
template <class Visit>
void findLine(const Path& path, Visit visit) {
  FILE* file = fopen(path.text(), "re");
  if (file == nullptr) return;
  char* line = nullptr;
  size_t capacity = 0;
  for (ssize_t length = 0; (length = getline(&line, &capacity, file)) > 0;) {
    if (line[length - 1] == '\n') line[length - 1] = 0;
    if (visit(line)) break;
  }
  free(line);
  fclose(file);
}

// Calls `visit` with each name in a folder that is a number. Returns whether the folder could be read.
template <class Visit>
bool forEachNumberIn(const Path& path, Visit visit) {
  DIR* folder = opendir(path.text());
  if (folder == nullptr) return false;
  while (const dirent* entry = readdir(folder)) {
    if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9') visit(static_cast<int>(parseNumber(entry->d_name)));
  }
  closedir(folder);
  return true;
}

}  // namespace tidemark
