#include "supervisor/proc_files.h"

#include <string.h>
#include <sys/stat.h>

#include "core/kernel.h"

namespace tidemark {
namespace {

int64_t leadingNumber(const char* text) {
  text += strspn(text, " \t");
  return *text >= '0' && *text <= '9' ? static_cast<int64_t>(parseNumber(text)) : kUnknown;
}

// Numbered as in proc(5).
enum StatField {
  kState = 3,
  kParent = 4,
  kFlags = 9,
  kMinorFaults = 10,
  kChildrensMinorFaults = 11,
  kMajorFaults = 12,
  kThreads = 20,
  kStartTime = 22,
  kVirtualSize = 23,
  kCodeEnd = 27,
  kStackStart = 28,
};

constexpr uint64_t kForkNoExecFlag = 0x40;  // PF_FORKNOEXEC

}  // namespace

ProcFile::ProcFile(const Path& path) { kernel::readText(path.text(), text_, sizeof text_); }

int64_t ProcFile::number() const { return leadingNumber(text_); }

int64_t ProcFile::number(const char* key) const {
  for (const char* found = text_; (found = strstr(found, key)) != nullptr; found++) {
    if (found == text_ || found[-1] == '\n') return leadingNumber(found + strlen(key));
  }
  return kUnknown;
}

ProcessStat readStat(pid_t pid) {
  const ProcFile file(Path(pid, "stat"));
  const char* nameEnd = strrchr(file.text(), ')');  // The name may hold spaces and brackets.
  if (nameEnd == nullptr || nameEnd[1] == 0) return {};
  uint64_t fields[kStackStart + 1] = {};
  const char* space = nameEnd + 1;
  for (int field = kState; field <= kStackStart && space != nullptr; field++, space = strchr(space + 1, ' ')) {
    fields[field] = parseNumber(space + 1);
  }
  ProcessStat stat{};
  stat.state = nameEnd[2];
  stat.forkedWithoutExec = (fields[kFlags] & kForkNoExecFlag) != 0;
  stat.hasMemory = fields[kVirtualSize] != 0;
  stat.parent = static_cast<pid_t>(fields[kParent]);
  stat.threads = fields[kThreads];
  stat.faults = fields[kMinorFaults] + fields[kMajorFaults];
  stat.reapedChildrensFaults = fields[kChildrensMinorFaults];
  stat.startTime = fields[kStartTime];
  stat.image = mixHash(mixHash(fields[kFlags] & kForkNoExecFlag, fields[kCodeEnd]), fields[kStackStart]);
  return stat;
}

uint64_t ownPidNamespace() {
  struct stat info {};
  return stat("/proc/self/ns/pid", &info) == 0 ? info.st_ino : 0;
}

}  // namespace tidemark
