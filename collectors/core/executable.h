// Tells, before exec, whether the collector can be preloaded into a program.
#pragma once
#include <limits.h>
#include <unistd.h>

namespace tidemark {

// Finds a file that allows `mode` as execvp would. `path` has PATH_MAX bytes.
bool findInPath(const char* name, char* path, int mode = X_OK);

// Returns the code of the warning that says why the program will not be seen, or null if it will be, or cannot be read.
// `resolved` (PATH_MAX bytes) receives the path of the file at fault, which for a script is its interpreter.
const char* whyUnseen(const char* file, bool searchPath, char* resolved);

}  // namespace tidemark
