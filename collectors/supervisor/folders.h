#pragma once
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor/proc_files.h"

namespace tidemark {

// Makes a folder and those above it. Returns 0 or an errno, and sets `created` if the folder was missing.
int makeFolder(const char* path, bool& created);

// Writes PATH_MAX bytes at most. Links stay as they are.
void makeAbsolute(const char* path, char* absolute);

// Makes an empty file that did not exist. Returns 0 or an errno.
int createFile(const Path& path);

// Calls `visit` with each name in a folder.
template <class Visit>
void forEachNameIn(const char* path, Visit visit) {
  DIR* folder = opendir(path);
  if (folder == nullptr) return;
  while (const dirent* entry = readdir(folder)) {
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) visit(entry->d_name);
  }
  closedir(folder);
}

// Removes a file, or a folder with all that is in it. Links are not followed.
void removeTree(const Path& path);

// Removes what a folder holds under the names that pass the test, and returns whether there was any. A link to a folder
// is not followed.
template <class Test>
bool removeFilesIn(const Path& folder, Test isUnwanted) {
  struct stat info {};
  if (lstat(folder.text(), &info) != 0 || !S_ISDIR(info.st_mode)) return false;
  bool found = false;
  forEachNameIn(folder.text(), [&](const char* name) {
    if (!isUnwanted(name)) return;
    found = true;
    removeTree(Path(folder.text(), name));
  });
  return found;
}

}  // namespace tidemark
