#include "supervisor/cgroup.h"

#include <string.h>

namespace tidemark {
namespace {

constexpr Cgroup::FileNames kVersion1 = {
    "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control", {"total_rss ", "total_shmem "}};
constexpr Cgroup::FileNames kVersion2 = {
    "memory.max",
    "memory.current",
    "memory.events",
    {"anon ", "shmem ", "pagetables ", "kernel_stack ", "sock ", "slab_unreclaimable "}};
// Version 1 writes "no limit" as a number just under 2^63.
constexpr int64_t kNoLimit = int64_t{1} << 62;

bool listsMemory(char* commaSeparated) {
  while (const char* word = strsep(&commaSeparated, ",")) {
    if (strcmp(word, "memory") == 0) return true;
  }
  return false;
}

// mountinfo writes a space, a tab, a newline and a backslash in octal.
const char* unescape(char* text) {
  char* written = text;
  for (const char* read = text; *read != 0; written++) {
    const bool escaped = *read == '\\' && strspn(read + 1, "01234567") >= 3;
    *written = static_cast<char>(escaped ? (read[1] - '0') << 6 | (read[2] - '0') << 3 | (read[3] - '0') : *read);
    read += escaped ? 4 : 1;
  }
  *written = 0;
  return text;
}

// Lines read ID:CONTROLLERS:PATH. Where both versions are mounted, a controller that version 1 has is not in version 2.
const Cgroup::FileNames* findMembership(const char* process, char (&group)[PATH_MAX]) {
  const Cgroup::FileNames* names = nullptr;
  findLine(Path(process, "cgroup"), [&](char* rest) {
    strsep(&rest, ":");
    char* controllers = strsep(&rest, ":");
    if (rest == nullptr) return false;
    const bool unified = *controllers == 0;
    if (!unified && !listsMemory(controllers)) return false;
    names = unified ? &kVersion2 : &kVersion1;
    TextBuffer(group).add(rest);
    return !unified;
  });
  return names;
}

// Lines read ID PARENT DEVICE ROOT MOUNT ... - TYPE SOURCE OPTIONS. Returns the length of MOUNT, or 0.
size_t findFolder(const char* process, bool unified, const char* group, char (&folder)[PATH_MAX]) {
  size_t mountLength = 0;
  findLine(Path(process, "mountinfo"), [&](char* rest) {
    char* type = strstr(rest, unified ? " - cgroup2 " : " - cgroup ");
    if (type == nullptr || !(unified || listsMemory(strrchr(type, ' ') + 1))) return false;
    for (int skipped = 0; skipped < 3; skipped++) strsep(&rest, " ");
    char* root = strsep(&rest, " ");
    char* mount = strsep(&rest, " ");
    if (mount == nullptr) return false;
    // A container mounts only its own part of the hierarchy.
    const size_t rootLength = strcmp(unescape(root), "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, rootLength) != 0 || (group[rootLength] != '/' && group[rootLength] != 0)) return false;
    mountLength = strlen(unescape(mount));
    TextBuffer(folder).add(mount).add(strcmp(group, "/") == 0 ? "" : group + rootLength);
    return true;
  });
  return mountLength;
}

}  // namespace

Cgroup::Cgroup(const char* process) {
  char group[PATH_MAX];
  char folder[PATH_MAX];
  names_ = findMembership(process, group);
  if (names_ == nullptr) return;
  if (const size_t mountLength = findFolder(process, names_ == &kVersion2, group, folder)) climb(folder, mountLength);
}

// Slurm and Kubernetes set the limit some levels above the process.
void Cgroup::climb(char* folder, size_t mountLength) {
  for (;; *strrchr(folder, '/') = 0) {
    const ProcFile file(Path(folder, names_->limit));
    if (*file.text() != 0 && *nearest_ == 0) TextBuffer(nearest_).add(folder);
    const int64_t limit = file.number();
    if (limit > 0 && limit < kNoLimit && (limitBytes_ == 0 || static_cast<uint64_t>(limit) <= limitBytes_)) {
      limitBytes_ = limit;
      TextBuffer(limited_).add(folder);
    }
    if (strlen(folder) <= mountLength) return;
  }
}

int64_t Cgroup::usedBytes() const {
  return *nearest_ == 0 ? kUnknown : ProcFile(Path(limitBytes_ != 0 ? limited_ : nearest_, names_->used)).number();
}

int64_t Cgroup::heldBytes() const {
  if (limitBytes_ == 0) return kUnknown;
  const ProcFile stat(Path(limited_, "memory.stat"));
  if (stat.number(names_->held[0]) == kUnknown) return kUnknown;
  int64_t bytes = 0;
  for (const char* key : names_->held) bytes += key != nullptr ? greater<int64_t>(stat.number(key), 0) : 0;
  return bytes;
}

// A kill counts in the victim's cgroup, whichever limit caused it.
int64_t Cgroup::oomKills() const {
  return *nearest_ == 0 ? kUnknown : ProcFile(Path(nearest_, names_->events)).number("oom_kill ");
}

}  // namespace tidemark
