// Reads the long files and the folders of /proc without the allocator.
#pragma once
#include "core/kernel.h"
#include "core/text_buffer.h"

namespace tidemark {

// Calls `visit` with each line, until it returns true. Returns false if the file cannot be opened.
template <size_t kCapacity, class Visit>
bool findLineIn(const char* path, char (&buffer)[kCapacity], Visit visit) {
  const int file = kernel::open(path, O_RDONLY);
  if (file < 0) return false;
  bool found = false;
  size_t length = 0;
  for (long got; !found && (got = kernel::call(SYS_read, file, buffer + length, kCapacity - length)) > 0;) {
    char* line = buffer;
    char* const end = buffer + length + got;
    for (char* next; !found && (next = static_cast<char*>(memchr(line, '\n', end - line))) != nullptr;
         line = next + 1) {
      *next = 0;
      found = visit(line);
    }
    length = (end - line) % kCapacity;  // The start of a line that fills the buffer is dropped.
    if (!found) memmove(buffer, line, length);
  }
  kernel::close(file);
  return true;
}

// Calls `visit` with each name in a folder that is a number.
template <class Visit>
void forEachNumberIn(const char* folder, Visit visit) {
  constexpr size_t kLengthAt = 16;  // In struct linux_dirent64.
  constexpr size_t kNameAt = 19;
  alignas(8) char entries[2048] = {};
  const int file = kernel::open(folder, O_RDONLY | O_DIRECTORY);
  for (long got; file >= 0 && (got = kernel::call(SYS_getdents64, file, entries, sizeof entries)) > 0;) {
    for (char* entry = entries; entry < entries + got; entry += *reinterpret_cast<uint16_t*>(entry + kLengthAt)) {
      if (entry[kNameAt] != '.') visit(static_cast<int>(parseNumber(entry + kNameAt)));
    }
  }
  if (file >= 0) kernel::close(file);
}

// Moves `digits` past the number.
inline uint64_t takeHex(const char*& digits) {
  uint64_t number = 0;
  for (; *digits != 0 && strchr("0123456789abcdef", *digits) != nullptr; digits++) {
    number = number * 16 + (*digits <= '9' ? *digits - '0' : *digits - 'a' + 10);
  }
  return number;
}

// A line of /proc/PID/maps, such as "55d0c000-55d0d000 rw-p 00002000 08:01 1312 /usr/bin/cat".
struct MapsLine {
  explicit MapsLine(const char* line) : path(line) {
    range.start = takeHex(path);
    range.bytes = takeHex(++path) - range.start;
    permissions = ++path;
    for (int field = 0; field < 4; field++) path += strcspn(path, " "), path += strspn(path, " ");
  }

  AddressRange range{};
  const char* permissions;
  const char* path;  // Empty for anonymous memory.
};

}  // namespace tidemark
