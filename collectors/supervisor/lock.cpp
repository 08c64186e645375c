#include "supervisor/lock.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "core/kernel.h"
#include "supervisor/clock.h"
#include "supervisor/folders.h"

namespace tidemark {
namespace {

constexpr uint64_t kAbandonedAfterNs = 60 * kSecondNs;
constexpr unsigned kLongestPauseUs = 250'000;

}  // namespace

FileLock::FileLock(const Path& path) : path_(path) {
  utsname system{};
  uname(&system);
  TextBuffer(owner_).addNumber(getpid()).add("@").add(system.nodename).add(" ").addNumber(ownPidNamespace());
}

FileLock::~FileLock() {
  if (held_) unlink(path_.text());
}

int FileLock::tryToTake() {
  int error = symlink(owner_, path_.text()) == 0 ? 0 : errno;
  if (error == EPERM || error == ENOTSUP || error == ENOSYS) error = createFile(path_);  // It has no links.
  held_ = error == 0;
  if (error == EEXIST) {
    breakIfAbandoned();
    usleep(pauseUs_);
    pauseUs_ = lesser(2 * pauseUs_, kLongestPauseUs);
  }
  return error;
}

void FileLock::breakIfAbandoned() {
  const auto identify = [&]() -> uint64_t {
    struct stat info {};
    if (lstat(path_.text(), &info) != 0) return 0;
    return mixHash(hashPair(info.st_ino, info.st_ctim.tv_sec), info.st_ctim.tv_nsec);
  };
  const uint64_t holder = identify();
  if (exchange(seen_, holder) != holder) seenSinceNs_ = kernel::monotonicNs();
  const uint64_t timeouts = (kernel::monotonicNs() - seenSinceNs_) / kAbandonedAfterNs;
  char owner[sizeof owner_] = "";
  const char* place = readlink(path_.text(), owner, sizeof owner - 1) > 0 ? strchr(owner, '@') : nullptr;
  const bool isDead = place != nullptr && strcmp(place, strchr(owner_, '@')) == 0 &&
                      kill(static_cast<pid_t>(parseNumber(owner)), 0) != 0 && errno == ESRCH;
  if (holder == 0 || (!isDead && timeouts == 0)) return;
  // One waiter is elected, or a slow one could remove the lock that a quick one has just taken.
  char election[PATH_MAX];
  TextBuffer(election).add(path_.text()).add(".").addNumber(holder + timeouts);
  if (mkdir(election, 0777) != 0) return;
  if (identify() == holder) unlink(path_.text());
  rmdir(election);
}

}  // namespace tidemark
