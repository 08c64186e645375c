#include "supervisor/environment.h"

#include <stdlib.h>
#include <string.h>

#include "core/text_buffer.h"

namespace tidemark {
namespace {

class PartName {
 public:
  explicit PartName(unsigned part) { TextBuffer(text_).add("TIDEMARK_HANDOVER_").addNumber(part); }
  const char* text() const { return text_; }

 private:
  char text_[32];
};

// Returns the end of what it wrote.
char* decodeBase64(const char* text, char* bytes) {
  static constexpr char kDigits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  unsigned bits = 0;
  unsigned held = 0;
  for (; *text != 0; text++) {
    const char* digit = strchr(kDigits, *text);
    if (digit == nullptr) break;
    bits = bits << 6 | static_cast<unsigned>(digit - kDigits);
    held += 6;
    if (held >= 8) {
      held -= 8;
      *bytes++ = static_cast<char>(bits >> held);
    }
  }
  return bytes;
}

}  // namespace

char** takeProgramEnvironment() {
  size_t packedBytes = 0;
  for (unsigned part = 0; const char* text = getenv(PartName(part).text()); part++) packedBytes += strlen(text);
  if (packedBytes == 0) return nullptr;

  // One block holds the pointers and then the text. There are fewer entries than packed bytes.
  auto** entries = static_cast<char**>(calloc(packedBytes + 1, sizeof(char*) + 1));
  if (entries == nullptr) return nullptr;
  char* entry = reinterpret_cast<char*>(entries + packedBytes + 1);
  char* end = entry;
  for (unsigned part = 0; const char* text = getenv(PartName(part).text()); part++) {
    end = decodeBase64(text, end);
    unsetenv(PartName(part).text());
  }
  for (char** slot = entries; entry < end; entry += strlen(entry) + 1) *slot++ = entry;
  return entries;
}

}  // namespace tidemark
