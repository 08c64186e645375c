#include "heap/child_environment.h"

#include <limits.h>

#include "core/api.h"
#include "core/loader/loaded_file.h"
#include "core/process/sandbox.h"
#include "core/process/settings.h"
#include "core/rank.h"

namespace tidemark {
namespace {

constexpr char kPreload[] = "LD_PRELOAD=";

size_t countOf(Words words) {
  size_t count = 0;
  while (words != nullptr && words[count] != nullptr) count++;
  return count;
}

bool isAmong(const char* variable, Words others) {
  for (; others != nullptr && *others != nullptr; others++) {
    if (strncmp(variable, *others, strcspn(variable, "=") + 1) == 0) return true;
  }
  return false;
}

const char* collectorPath() { return LoadedFile::collector().map()->l_name; }

const char* orEmpty(const char* text) { return text != nullptr ? text : ""; }

size_t preloadBytes(Words environment) {
  return sizeof "LD_PRELOAD=::" + strlen(collectorPath()) + strlen(orEmpty(api::setting("TIDEMARK_NUMA_LIBRARY"))) +
         strlen(orEmpty(findVariable(environment, "LD_PRELOAD")));
}

size_t wordsBytes(Words environment) {
  return (countOf(environment) + countOf(settings.variables) + 2) * sizeof(char*);
}

// A launch script may put an allocator in front of us, which would hide every call.
bool preloadsUs(Words environment, bool mustBeFirst) {
  const char* preload = findVariable(environment, "LD_PRELOAD");
  const char* ours = preload != nullptr ? strstr(preload, "libtidemark.so") : nullptr;
  return ours != nullptr && (!mustBeFirst || ours < preload + strcspn(preload, ": "));
}

// Writes LD_PRELOAD with only the user's libraries, and returns whether there are any.
bool keepUsersPreload(const char* libraries, TextBuffer& preload) {
  preload.add(kPreload);
  while (*(libraries += strspn(libraries, ": ")) != 0) {
    const size_t length = strcspn(libraries, ": ");
    const auto* slash = static_cast<const char*>(memrchr(libraries, '/', length));
    if (!startsWith(slash != nullptr ? slash + 1 : libraries, "libtidemark")) {
      preload.add(preload.length() >= sizeof kPreload ? ":" : "").add(libraries, length);
    }
    libraries += length;
  }
  return preload.length() >= sizeof kPreload;
}

}  // namespace

TM_NOINLINE const char* whyChildIsOutOfReach() {
  char captures[PATH_MAX];
  TextBuffer(captures).add(settings.profile).add("/captures");
  if (!sandboxAllowsNewImage(captures, collectorPath())) return "sandboxed-child";
  // The loader takes no preloaded library while the real and the effective user differ.
  const bool isReachable = kernel::call(SYS_getuid) == kernel::call(SYS_geteuid) &&
                           kernel::call(SYS_getgid) == kernel::call(SYS_getegid) &&
                           kernel::call(SYS_faccessat, AT_FDCWD, captures, W_OK) == 0 &&
                           kernel::call(SYS_faccessat, AT_FDCWD, collectorPath(), R_OK) == 0;
  return isReachable ? nullptr : "unrecorded-child";
}

bool lacksOurVariables(Words environment, bool mustBeFirst) {
  const char* profile = findVariable(environment, "TIDEMARK_PROFILE");
  return profile == nullptr || (*profile != 0 && !preloadsUs(environment, mustBeFirst));
}

size_t roomForEnvironment(Words environment) { return wordsBytes(environment) + preloadBytes(environment); }

Words addOurVariables(Words environment, void* room) {
  auto** words = static_cast<char**>(room);
  size_t count = 0;
  const bool addsPreload = !preloadsUs(environment, true);
  if (addsPreload) {
    words[count] = static_cast<char*>(room) + wordsBytes(environment);
    TextBuffer preload(words[count++], preloadBytes(environment));
    preload.add(kPreload).add(collectorPath());
    if (const char* numa = api::setting("TIDEMARK_NUMA_LIBRARY")) preload.add(":").add(numa);
    if (const char* theirs = findVariable(environment, "LD_PRELOAD")) preload.add(":").add(theirs);
  }
  for (size_t i = 0, given = countOf(environment); i < given; i++) {
    if (!addsPreload || !startsWith(environment[i], kPreload)) words[count++] = environment[i];
  }
  const bool hasProfile = findVariable(environment, "TIDEMARK_PROFILE") != nullptr;
  for (Words variable = settings.variables; !hasProfile && *variable != nullptr; variable++) {
    if (!isAmong(*variable, environment)) words[count++] = *variable;
  }
  words[count] = nullptr;
  return words;
}

Words forbidScans(Words environment, void* room) {
  static char forbidden[] = "TIDEMARK_SCAN=forbidden";
  auto** words = static_cast<char**>(room);
  words[0] = forbidden;
  memcpy(words + 1, environment, (countOf(environment) + 1) * sizeof(char*));
  return words;
}

Words removeOurVariables(Words environment, void* room) {
  auto** words = static_cast<char**>(room);
  size_t count = 0;
  char* text = static_cast<char*>(room) + wordsBytes(environment);
  TextBuffer preload(text, preloadBytes(environment));
  if (keepUsersPreload(orEmpty(findVariable(environment, "LD_PRELOAD")), preload)) words[count++] = text;
  for (size_t i = 0, given = countOf(environment); i < given; i++) {
    const bool isOurs = startsWith(environment[i], kPreload) || isAmong(environment[i], settings.variables);
    if (!isOurs) words[count++] = environment[i];
  }
  words[count] = nullptr;
  return words;
}

void setOurPreload(bool isWanted) {
  static char without[2 * PATH_MAX];
  static char* with;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; variable++) {
    if (isWanted && *variable == without) store(*variable, with);
    if (isWanted || *variable == without || !startsWith(*variable, kPreload)) continue;
    TextBuffer preload(without);
    keepUsersPreload(*variable + strlen(kPreload), preload);
    if (!preload.overflowed()) with = exchange(*variable, without);
  }
}

}  // namespace tidemark
