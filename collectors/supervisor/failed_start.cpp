#include "supervisor/failed_start.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include "core/executable.h"
#include "supervisor/capture_header.h"
#include "supervisor/folders.h"
#include "supervisor/messages.h"
#include "supervisor/names.h"

namespace tidemark {
namespace {

constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

}  // namespace

int explainFailedStart(const char* name, int error) {
  const bool isPath = strchr(name, '/') != nullptr;
  char path[PATH_MAX];
  if (isPath) TextBuffer(path).add(name);
  struct stat info {};
  const bool exists = (isPath || findInPath(name, path) || findInPath(name, path, F_OK)) && stat(path, &info) == 0;
  if (exists && S_ISDIR(info.st_mode)) {
    say("%s is a folder; name a program", path);
  } else if (exists && (info.st_mode & 0111) == 0) {
    say("%s is not executable; run chmod +x on it, or name its interpreter first", path);
  } else if (!exists && !isPath && (error == ENOENT || error == EACCES)) {
    const bool isHere = stat(name, &info) == 0 && S_ISREG(info.st_mode) && access(name, X_OK) == 0;
    say("%s: command not found; %s%s", *name != 0 ? ShellWord(name).text() : "''",
        isHere ? "write ./" : "check its name and PATH", isHere ? name : "");
    return kNotFound;
  } else if (!exists && (error == ENOENT || error == ENOTDIR)) {
    say("%s does not exist; check the path", name);
    return kNotFound;
  } else {
    const char* remedy = "check the file and this machine's limits";
    if (error == ENOENT) remedy = "check the interpreter or loader that it names (a CRLF after #! breaks it)";
    if (error == EACCES)
      remedy = "check its permissions and its interpreter's, and that its folder is not mounted noexec";
    say("cannot start %s (%s); %s", name, strerror(error), remedy);
  }
  return error == ENOENT ? kNotFound : kNotExecutable;
}

bool gaveUpBeforeMain(pid_t program, int status, const char* image, const char* profile, bool isFiltered) {
  if (!WIFEXITED(status) || WEXITSTATUS(status) == 0) return false;
  // The loader exits with 1 for a missing version. So may a program that ran, and that a filter left without a capture.
  if (isFiltered && WEXITSTATUS(status) != kNotExecutable && WEXITSTATUS(status) != kNotFound) return false;
  int images = 0;
  forEachNameIn(Path(profile, "captures").text(), [&](const char* name) { images += isCaptureOf(name, program); });
  return images <= (strcmp(baseName(image), "env") == 0 ? 1 : 0);
}

}  // namespace tidemark
