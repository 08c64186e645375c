#include "supervisor/manifest.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

namespace tidemark {
namespace {

// Bytes that JSON would escape, or that may not be UTF-8, are written as in a URL.
class EncodedId {
 public:
  explicit EncodedId(const Job& job) {
    char* end = text_;
    for (const char* letter = job.id; *letter != 0; letter++) {
      const auto byte = static_cast<unsigned char>(*letter);
      const bool isPlain = byte >= ' ' && byte <= '~' && strchr("\"\\%", byte) == nullptr;
      end += snprintf(end, 4, isPlain ? "%c" : "%%%02X", byte);
    }
  }
  const char* text() const { return text_; }

 private:
  char text_[3 * sizeof(Job::id)] = "";
};

}  // namespace

const char* Manifest::valueOf(const char* key) const {
  char quoted[32];
  TextBuffer(quoted).add("\"").add(key).add("\"");
  for (const char* rest = text(); (rest = strstr(rest, quoted)) != nullptr;) {
    rest += strlen(quoted);
    rest += strspn(rest, " \t\r\n");
    if (*rest == ':') return rest + 1 + strspn(rest + 1, " \t\r\n");
  }
  return "";
}

bool Manifest::has(const char* key, const char* text) const {
  const char* value = valueOf(key);
  return *value == '"' && startsWith(value + 1, text) && value[1 + strlen(text)] == '"';
}

bool Manifest::isOf(const Job& job) const { return has("jobId", EncodedId(job).text()); }

void Manifest::copyId(char (&id)[17]) const {
  const char* value = valueOf("id");
  const bool isValid = *value == '"' && strspn(value + 1, "0123456789abcdef") == sizeof id - 1;
  TextBuffer(id).add(isValid ? value + 1 : "");
}

const char* manifestText(uint64_t version, const Job& job, const char* id, const char* trace) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  char second[32];
  strftime(second, sizeof second, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
  char words[512];
  TextBuffer list(words);
  for (; *trace != 0; trace++) *trace == ',' ? list.add("\", \"") : list.add(trace, 1);
  static char text[2048];
  snprintf(text, sizeof text,
           "{\n  \"format\": \"tidemark\",\n  \"version\": %lu,\n  \"startedAt\": \"%s.%03ldZ\",\n"
           "  \"jobId\": \"%s\",\n  \"id\": \"%s\",\n  \"trace\": [\"%s\"]\n}\n",
           version, second, now.tv_nsec / 1'000'000, EncodedId(job).text(), id, words);
  return text;
}

int replaceFile(const char* folder, const char* name, const char* text) {
  const Path draft(folder, ".claim.draft");
  FILE* file = fopen(draft.text(), "we");
  if (file == nullptr) return errno;
  fputs(text, file);
  if (fclose(file) == 0 && rename(draft.text(), Path(folder, name).text()) == 0) return 0;
  const int error = errno;
  unlink(draft.text());
  return error;
}

}  // namespace tidemark
