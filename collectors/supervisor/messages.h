#pragma once
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/secrets.h"

namespace tidemark {

// Prints one line on stderr, whatever the paths in it hold.
__attribute__((format(printf, 1, 2))) inline void say(const char* format, ...) {
  char line[3 * PATH_MAX];
  va_list values;
  va_start(values, format);
  vsnprintf(line, sizeof line, format, values);
  va_end(values);
  char masked[sizeof line];
  masked[lesser(maskSecrets(line, strlen(line), false, masked, sizeof masked - 1), sizeof masked - 1)] = 0;
  for (char* letter = masked; *letter != 0; letter++) {
    if (static_cast<unsigned char>(*letter) < ' ') *letter = '?';
  }
  dprintf(STDERR_FILENO, "tidemark: %s\n", masked);
}

}  // namespace tidemark
