// What the supervisor reads of another process's capture: its name and its Writer record.
#pragma once
#include "core/capture.h"
#include "core/text_buffer.h"

namespace tidemark {

// A capture starts with 16 bytes and its layout; the Writer record is on the next cache line.
inline constexpr size_t kPreambleBytes = 16;
inline constexpr size_t kWriterOffset = roundUp(kPreambleBytes + sizeof kLayout - 1, kCacheLine);
inline constexpr size_t kHeaderBytes = kWriterOffset + sizeof(WriterRecord);

// The Writer among a capture's first kHeaderBytes. Null if they are not written yet, or by another version.
inline WriterRecord* writerIn(void* header) {
  auto* start = static_cast<char*>(header);
  const bool isOurs = memcmp(start + kPreambleBytes, kLayout, sizeof kLayout - 1) == 0;
  return isOurs ? reinterpret_cast<WriterRecord*>(start + kWriterOffset) : nullptr;
}

// Captures are named HOST-PID-TIME.capture. A forked child may still map its parent's.
inline bool isCaptureOf(const char* name, pid_t pid) {
  const char* ending = strrchr(name, '.');
  const char* time = strrchr(name, '-');
  if (ending == nullptr || time == nullptr || strcmp(ending, ".capture") != 0) return false;
  const auto* dash = static_cast<const char*>(memrchr(name, '-', time - name));
  return dash != nullptr && parseNumber(dash + 1) == static_cast<uint64_t>(pid);
}

}  // namespace tidemark
