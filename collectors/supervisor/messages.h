#pragma once
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

namespace tidemark {

// Prints one line on stderr, whatever the paths in it hold.
__attribute__((format(printf, 1, 2))) inline void say(const char* format, ...) {
  char line[3 * PATH_MAX];
  va_list values;
  va_start(values, format);
  vsnprintf(line, sizeof line, format, values);
  va_end(values);
  for (char* letter = line; *letter != 0; letter++) {
    if (static_cast<unsigned char>(*letter) < ' ') *letter = '?';
  }
  dprintf(STDERR_FILENO, "tidemark: %s\n", line);
}

}  // namespace tidemark
