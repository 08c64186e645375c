#include "core/executable.h"

#include <elf.h>
#include <sys/stat.h>

#include "core/kernel.h"
#include "core/rank.h"

extern "C" const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));  // NOLINT: the linker's name

namespace tidemark {
namespace {

constexpr int kMaxInterpreters = 4;

bool isFileFor(const char* path, int mode, struct stat& info) {
  return kernel::call(SYS_newfstatat, AT_FDCWD, path, &info, 0) == 0 && S_ISREG(info.st_mode) &&
         kernel::call(SYS_faccessat, AT_FDCWD, path, mode) == 0;
}

// The loader ignores LD_PRELOAD when exec raises the process's privileges.
bool raisesPrivileges(const char* path, const struct stat& info) {
  const long user = kernel::call(SYS_getuid);
  if ((info.st_mode & S_ISUID) != 0 && info.st_uid != user) return true;
  if ((info.st_mode & S_ISGID) != 0 && (info.st_mode & S_IXGRP) != 0 && info.st_gid != kernel::call(SYS_getgid))
    return true;
  return user != 0 && kernel::call(SYS_getxattr, path, "security.capability", nullptr, 0) > 0;
}

template <class T>
bool readAt(int file, size_t offset, T& value) {
  return kernel::call(SYS_pread64, file, &value, sizeof value, offset) == sizeof value;
}

// The loader itself has no interpreter, yet preloads. Unlike a static PIE, it has a soname.
bool hasSoname(int file, const Elf64_Phdr& dynamic) {
  Elf64_Dyn entry{};
  for (size_t at = 0; at < dynamic.p_filesz && readAt(file, dynamic.p_offset + at, entry); at += sizeof entry) {
    if (entry.d_tag == DT_SONAME) return true;
  }
  return false;
}

const char* inspectElf(int file, const Elf64_Ehdr& header) {
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine) return "foreign-executable";
  for (size_t i = 0; i < header.e_phnum; i++) {
    Elf64_Phdr segment{};
    if (!readAt(file, header.e_phoff + i * sizeof segment, segment) || segment.p_type == PT_INTERP) return nullptr;
    if (segment.p_type == PT_DYNAMIC && hasSoname(file, segment)) return nullptr;
  }
  return "static-executable";
}

}  // namespace

bool findInPath(const char* name, char* path, int mode) {
  const char* folders = findVariable(environ, "PATH");
  for (const char* folder = folders != nullptr ? folders : "/bin:/usr/bin";; folder++) {
    const size_t length = strcspn(folder, ":");
    TextBuffer(path, PATH_MAX).add(folder, length).add(length > 0 ? "/" : "").add(name);
    if (struct stat info{}; isFileFor(path, mode, info)) return true;
    folder += length;
    if (*folder == 0) return false;
  }
}

const char* whyUnseen(const char* file, bool searchPath, char* resolved) {
  const KeepErrno keep;
  if (!searchPath || strchr(file, '/') != nullptr) {
    TextBuffer(resolved, PATH_MAX).add(file);
  } else if (!findInPath(file, resolved)) {
    return nullptr;
  }
  for (int depth = 0; depth <= kMaxInterpreters; depth++) {
    struct stat info {};
    if (!isFileFor(resolved, X_OK, info)) return nullptr;
    union {
      Elf64_Ehdr elf;
      char text[256];
    } start{};
    const int descriptor = kernel::open(resolved, O_RDONLY);
    kernel::call(SYS_read, descriptor, &start, sizeof start - 1);
    const char* fault = memcmp(start.text, ELFMAG, SELFMAG) == 0 ? inspectElf(descriptor, start.elf) : nullptr;
    if (descriptor >= 0) kernel::close(descriptor);
    if (strncmp(start.text, "#!", 2) != 0) return raisesPrivileges(resolved, info) ? "setuid-executable" : fault;
    const char* interpreter = start.text + 2 + strspn(start.text + 2, " \t");
    TextBuffer(resolved, PATH_MAX).add(interpreter, strcspn(interpreter, " \t\n"));
  }
  return nullptr;
}

}  // namespace tidemark
