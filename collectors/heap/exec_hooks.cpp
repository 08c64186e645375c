// Follows the program into the images that it starts, even with an environment of its own making.
// These run in vfork children and signal handlers, so they use only the stack.
#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/executable.h"
#include "core/rank.h"
#include "heap/child_environment.h"
#include "heap/hooks.h"
#include "scan/scan.h"

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

// Returns whether the new image would not have been seen anyway.
TM_NOINLINE bool warnIfUnseen(const char* file, bool searchPath) {
  char culprit[PATH_MAX];
  const char* code = settings.recorded && file != nullptr ? whyUnseen(file, searchPath, culprit) : nullptr;
  if (code != nullptr) api::notice(code, culprit);
  return code != nullptr;
}

// Calls `start` with the environment that the new image is to have.
template <class Start>
int startImage(const char* file, bool searchPath, Words environment, Start start) {
  if (!settings.followsChildren) return start(environment);
  const bool isUnseen = warnIfUnseen(file, searchPath);
  const char* profile = findVariable(environment, "TIDEMARK_PROFILE");
  if (profile != nullptr && *profile != 0 && strcmp(profile, settings.profile) != 0) {
    api::notice("nested-run", profile);
  } else if (const char* obstacle = whyChildIsOutOfReach()) {
    // The loader would complain on the program's stderr, or the sandbox would kill it.
    if (!isUnseen && (profile == nullptr || *profile != 0))
      api::notice(obstacle, file != nullptr ? baseName(file) : "");
    return start(removeOurVariables(environment, alloca(roomForEnvironment(environment))));
  }
  if (lacksOurVariables(environment, true))
    environment = addOurVariables(environment, alloca(roomForEnvironment(environment)));
  if (scan::isAllowed() || settings.scan == ScanSetting::Forbidden) return start(environment);
  return start(forbidScans(environment, alloca(roomForEnvironment(environment))));
}

// A successful exec does not return, so the capture says so beforehand.
template <class Exec>
int replaceImage(const char* file, bool searchPath, Words environment, Exec exec) {
  return startImage(file, searchPath, environment, [&](Words ours) {
    const bool owner = ownsCapture();
    if (owner) {
      calibrateClock();
      process.record->ending = Ending::Exec;
    }
    const int result = exec(ours);
    if (owner) process.record->ending = Ending::Unknown;
    return result;
  });
}

int execByPath(const char* path, Words arguments, Words environment) {
  return replaceImage(path, false, environment, [&](Words ours) { return TM_NEXT(execve)(path, arguments, ours); });
}

int execByName(const char* file, Words arguments, Words environment) {
  return replaceImage(file, true, environment, [&](Words ours) { return TM_NEXT(execvpe)(file, arguments, ours); });
}

// Gathers the arguments of execl and its kin.
int execList(int (*exec)(const char*, Words, Words), const char* file, const char* first, va_list rest,
             bool hasEnvironment) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) count++;
  va_end(counting);
  auto** words = static_cast<const char**>(alloca(count * sizeof(char*)));
  words[0] = first;
  for (size_t i = 1; i < count; i++) words[i] = va_arg(rest, const char*);
  return exec(file, const_cast<Words>(words), hasEnvironment ? va_arg(rest, Words) : environ);
}

void prepareShell(const char* command) {
  if (command == nullptr || !settings.followsChildren) return;
  const char* obstacle = whyChildIsOutOfReach();
  setOurPreload(obstacle == nullptr);
  if (obstacle != nullptr) {
    api::notice(obstacle, "sh");
  } else if (lacksOurVariables(environ, false)) {
    api::notice("unfollowed-child", command);
  }
}

}  // namespace

TM_HOOK int execve(const char* path, Words arguments, Words environment) noexcept {
  return execByPath(path, arguments, environment);
}
TM_HOOK int execv(const char* path, Words arguments) noexcept { return execByPath(path, arguments, environ); }
TM_HOOK int execvpe(const char* file, Words arguments, Words environment) noexcept {
  return execByName(file, arguments, environment);
}
TM_HOOK int execvp(const char* file, Words arguments) noexcept { return execByName(file, arguments, environ); }

#define TM_DEFINE_EXEC_LIST(name, exec, hasEnvironment)                   \
  TM_HOOK int name(const char* file, const char* first, ...) noexcept {   \
    va_list rest;                                                         \
    va_start(rest, first);                                                \
    const int result = execList(exec, file, first, rest, hasEnvironment); \
    va_end(rest);                                                         \
    return result;                                                        \
  }

TM_DEFINE_EXEC_LIST(execl, execByPath, false)
TM_DEFINE_EXEC_LIST(execle, execByPath, true)
TM_DEFINE_EXEC_LIST(execlp, execByName, false)

TM_HOOK int fexecve(int file, Words arguments, Words environment) noexcept {
  char path[32];
  TextBuffer(path).add("/proc/self/fd/").addNumber(file);
  return replaceImage(path, false, environment, [&](Words ours) { return TM_NEXT(fexecve)(file, arguments, ours); });
}

// glibc has it since 2.34.
TM_HOOK int execveat(int folder, const char* path, Words arguments, Words environment, int flags) noexcept {
  return replaceImage(folder == AT_FDCWD ? path : nullptr, false, environment, [&](Words ours) {
    return static_cast<int>(syscall(SYS_execveat, folder, path, arguments, ours, flags));
  });
}

#define TM_DEFINE_SPAWN(name, searchPath)                                                                 \
  TM_HOOK int name(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,               \
                   const posix_spawnattr_t* attributes, Words arguments, Words environment) {             \
    const auto next = TM_NEXT(name);                                                                      \
    return startImage(file, searchPath, environment,                                                      \
                      [&](Words ours) { return next(pid, file, actions, attributes, arguments, ours); }); \
  }

TM_DEFINE_SPAWN(posix_spawn, false)
TM_DEFINE_SPAWN(posix_spawnp, true)

TM_HOOK int system(const char* command) {
  prepareShell(command);
  return TM_NEXT(system)(command);
}

TM_HOOK FILE* popen(const char* command, const char* mode) {
  prepareShell(command);
  return TM_NEXT(popen)(command, mode);
}
