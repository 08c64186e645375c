#include "supervisor/folders.h"

namespace tidemark {

int makeFolder(const char* path, bool& created) {
  char partial[PATH_MAX];
  if (TextBuffer(partial).add(path).overflowed()) return ENAMETOOLONG;
  for (char* slash = partial + strspn(partial, "/"); (slash = strchr(slash, '/')) != nullptr;) {
    if (slash[strspn(slash, "/")] == 0) break;
    *slash = 0;
    const int error = mkdir(partial, 0777) == 0 ? 0 : errno;
    if (error != 0 && access(partial, F_OK) != 0) return error;
    *slash++ = '/';
  }
  created = mkdir(path, 0777) == 0;
  const int error = errno;
  struct stat info {};
  return created || (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) ? 0 : error;
}

void makeAbsolute(const char* path, char* absolute) {
  char here[PATH_MAX] = "";
  const bool joins = *path != '/' && getcwd(here, sizeof here) != nullptr && strcmp(here, "/") != 0;
  while (startsWith(path, "./")) path += 1 + strspn(path + 1, "/");
  TextBuffer(absolute, PATH_MAX).add(here).add(joins ? "/" : "").add(path);
}

void removeTree(const Path& path) {
  if (unlink(path.text()) == 0) return;
  removeFilesIn(path, [](const char* /*name*/) { return true; });
  rmdir(path.text());
}

int createFile(const Path& path) {
  const int file = open(path.text(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  close(file);
  return 0;
}

}  // namespace tidemark
