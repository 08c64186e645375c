// Follows the program into the images that it starts, even with an environment of its own making.
// These run in vfork children and signal handlers, so they use only the stack.
#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/executable.h"
#include "core/rank.h"
#include "heap/hooks.h"

using namespace tidemark;  // NOLINT: the hooks must be global

namespace {

using Words = char* const*;

size_t countOf(Words words) {
  size_t count = 0;
  while (words != nullptr && words[count] != nullptr) count++;
  return count;
}

bool sameName(const char* variable, const char* other) {
  return strncmp(variable, other, strcspn(variable, "=") + 1) == 0;
}

// A launch script may put an allocator in front of us, which would hide every call.
bool preloadsUs(Words environment, bool first = true) {
  const char* preload = findVariable(environment, "LD_PRELOAD");
  const char* ours = preload != nullptr ? strstr(preload, "libtidemark.so") : nullptr;
  return ours != nullptr && (!first || ours < preload + strcspn(preload, ": "));
}

// An empty TIDEMARK_PROFILE is how a user leaves a child out.
bool needsOurVariables(Words environment, bool first = true) {
  const char* profile = findVariable(environment, "TIDEMARK_PROFILE");
  return settings.followsChildren && (profile == nullptr || (*profile != 0 && !preloadsUs(environment, first)));
}

template <class Start>
int withOurVariables(Words environment, Start start) {
  if (!needsOurVariables(environment)) return start(environment);
  const size_t given = countOf(environment);
  auto** words = static_cast<char**>(alloca((given + countOf(settings.variables) + 2) * sizeof(char*)));
  size_t count = 0;
  const bool addsPreload = !preloadsUs(environment);
  if (addsPreload) {
    const char* ours = LoadedFile::collector().map()->l_name;
    const char* theirs = findVariable(environment, "LD_PRELOAD");
    const char* numa = api::setting("TIDEMARK_NUMA_LIBRARY");
    const size_t bytes = sizeof "LD_PRELOAD=::" + strlen(ours) + (numa != nullptr ? strlen(numa) : 0) +
                         (theirs != nullptr ? strlen(theirs) : 0);
    words[count] = static_cast<char*>(alloca(bytes));
    TextBuffer preload(words[count++], bytes);
    preload.add("LD_PRELOAD=").add(ours);
    if (numa != nullptr) preload.add(":").add(numa);
    if (theirs != nullptr) preload.add(":").add(theirs);
  }
  for (size_t i = 0; i < given; i++) {
    if (!addsPreload || !startsWith(environment[i], "LD_PRELOAD=")) words[count++] = environment[i];
  }
  const bool hasProfile = findVariable(environment, "TIDEMARK_PROFILE") != nullptr;
  for (Words variable = settings.variables; !hasProfile && *variable != nullptr; variable++) {
    bool present = false;
    for (size_t i = 0; i < given; i++) present |= sameName(*variable, environment[i]);
    if (!present) words[count++] = *variable;
  }
  words[count] = nullptr;
  return start(words);
}

TM_NOINLINE void warnIfUnseen(const char* file, bool searchPath) {
  char culprit[PATH_MAX];
  if (!settings.recorded || file == nullptr) return;
  if (const char* code = whyUnseen(file, searchPath, culprit)) return api::notice(code, culprit);
  TextBuffer(culprit).add(settings.profile).add("/captures");
  const char* library = LoadedFile::collector().map()->l_name;
  if (kernel::call(SYS_faccessat, AT_FDCWD, culprit, W_OK) != 0 ||
      kernel::call(SYS_faccessat, AT_FDCWD, library, R_OK) != 0) {
    api::notice("unrecorded-child", baseName(file));
  }
}

// A successful exec does not return, so the capture says so beforehand.
template <class Exec>
int replaceImage(const char* file, bool searchPath, Words environment, Exec exec) {
  warnIfUnseen(file, searchPath);
  const bool owner = ownsCapture();
  if (owner) {
    calibrateClock();
    process.record->ending = Ending::Exec;
  }
  const int result = withOurVariables(environment, exec);
  if (owner) process.record->ending = Ending::Unknown;
  return result;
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

// libc starts the shell by an inner call, with the environment as it is.
void warnIfUnfollowed(const char* command) {
  if (command != nullptr && needsOurVariables(environ, false)) api::notice("unfollowed-child", command);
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

#define TM_DEFINE_SPAWN(name, searchPath)                                                                       \
  TM_HOOK int name(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,                     \
                   const posix_spawnattr_t* attributes, Words arguments, Words environment) {                   \
    warnIfUnseen(file, searchPath);                                                                             \
    const auto next = TM_NEXT(name);                                                                            \
    return withOurVariables(environment,                                                                        \
                            [&](Words ours) { return next(pid, file, actions, attributes, arguments, ours); }); \
  }

TM_DEFINE_SPAWN(posix_spawn, false)
TM_DEFINE_SPAWN(posix_spawnp, true)

TM_HOOK int system(const char* command) {
  warnIfUnfollowed(command);
  return TM_NEXT(system)(command);
}

TM_HOOK FILE* popen(const char* command, const char* mode) {
  warnIfUnfollowed(command);
  return TM_NEXT(popen)(command, mode);
}
