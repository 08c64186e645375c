// Text that is safe in a file's name or in a shell's command.
#pragma once
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/kernel.h"
#include "core/text_buffer.h"

namespace tidemark {

// 16 hexadecimal digits.
class RandomId {
 public:
  RandomId() {
    uint64_t seed[2];  // The kernel gives every new image 16 random bytes.
    memcpy(seed, reinterpret_cast<const void*>(getauxval(AT_RANDOM)), sizeof seed);
    snprintf(text_, sizeof text_, "%016lx", mixHash(hashPair(seed[0], seed[1]), kernel::monotonicNs()));
  }
  const char* text() const { return text_; }

 private:
  char text_[17];
};

// Adds at most 80 letters, with one `_` for each run of those that would need quoting.
inline TextBuffer& addNamePart(TextBuffer& name, const char* text) {
  const size_t end = name.length() + 80;
  bool replaced = false;
  for (text += strspn(text, ".-"); *text != 0 && name.length() < end; text++) {
    const bool isPlain = isalnum(static_cast<unsigned char>(*text)) != 0 || strchr("_.+-", *text) != nullptr;
    if (isPlain || !replaced) name.add(isPlain ? text : "_", 1);
    replaced = !isPlain;
  }
  return name;
}

// A path as one word for a POSIX shell.
class ShellWord {
 public:
  explicit ShellWord(const char* path) {
    bool isPlain = true;
    for (const char* letter = path; *letter != 0; letter++) {
      isPlain &= isalnum(static_cast<unsigned char>(*letter)) != 0 || strchr("_@%+:,./-", *letter) != nullptr;
    }
    TextBuffer word(text_);
    word.add(isPlain ? "" : "'");
    for (; *path != 0; path++) *path == '\'' ? word.add("'\\''") : word.add(path, 1);
    word.add(isPlain ? "" : "'");
  }
  const char* text() const { return text_; }

 private:
  char text_[4 * PATH_MAX + 3];
};

}  // namespace tidemark
