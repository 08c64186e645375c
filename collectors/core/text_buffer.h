// Builds a C string in a given buffer. snprintf needs kilobytes of stack, and may allocate.
#pragma once
#include <string.h>

#include "core/base.h"

namespace tidemark {

class TextBuffer {
 public:
  TextBuffer(char* text, size_t capacity) : text_(text), capacity_(capacity) { text_[0] = 0; }
  template <size_t Capacity>
  explicit TextBuffer(char (&text)[Capacity]) : TextBuffer(text, Capacity) {}

  TextBuffer& add(const char* part, size_t length = SIZE_MAX) {
    for (size_t i = 0; i < length && part[i] != 0; i++) {
      if (length_ + 1 < capacity_) {
        text_[length_++] = part[i];
      } else {
        overflowed_ = true;
      }
    }
    text_[length_] = 0;
    return *this;
  }

  TextBuffer& addNumber(uint64_t number) {
    if (number >= 10) addNumber(number / 10);
    const char digit = static_cast<char>('0' + number % 10);
    return add(&digit, 1);
  }

  const char* text() const { return text_; }
  size_t length() const { return length_; }
  bool overflowed() const { return overflowed_; }

 private:
  char* text_;
  size_t capacity_;
  size_t length_ = 0;
  bool overflowed_ = false;
};

inline const char* baseName(const char* path) {
  const char* name = path;
  for (; *path != 0; path++) {
    if (*path == '/') name = path + 1;
  }
  return name;
}

inline bool startsWith(const char* text, const char* prefix) {
  while (*prefix != 0 && *text == *prefix) text++, prefix++;
  return *prefix == 0;
}

// `list` has commas between its words.
inline bool isListed(const char* word, const char* list) {
  for (; *list != 0; list += strspn(list, ",")) {
    const size_t length = strcspn(list, ",");
    if (length == strlen(word) && startsWith(list, word)) return true;
    list += length;
  }
  return false;
}

inline uint64_t hashText(const char* text, uint64_t hash = 1) {
  for (; *text != 0; text++) hash = mixHash(hash, static_cast<unsigned char>(*text));
  return mixHash(hash, 0);
}

inline uint64_t parseNumber(const char* digits) {
  uint64_t number = 0;
  for (; *digits >= '0' && *digits <= '9'; digits++) number = number * 10 + (*digits - '0');
  return number;
}

}  // namespace tidemark
