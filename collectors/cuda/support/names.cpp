#include "cuda/support/names.h"

namespace tidemark::cuda {
namespace {

bool isDigit(char letter) { return letter >= '0' && letter <= '9'; }
bool endsPattern(char letter) { return letter == 0 || letter == '\n'; }

bool matches(const char* pattern, const char* name) {
  const char* afterStar = nullptr;
  const char* retryAt = nullptr;
  while (*name != 0) {
    if (*pattern == '*') {
      afterStar = ++pattern;
      retryAt = name;
    } else if (!endsPattern(*pattern) && (*pattern == '?' || *pattern == *name)) {
      pattern++;
      name++;
    } else if (afterStar != nullptr) {
      pattern = afterStar;
      name = ++retryAt;
    } else {
      return false;
    }
  }
  while (*pattern == '*') pattern++;
  return endsPattern(*pattern);
}

// "a::b" for a mangled symbol such as _ZN1a1bIfEEvv. Returns where "b" starts.
const char* writeQualifiedName(const char* symbol, TextBuffer& name) {
  const char* last = name.text();
  if (!startsWith(symbol, "_Z")) return last;
  const bool nested = symbol[2] == 'N';
  const char* at = symbol + (nested ? 3 : 2);
  do {
    if (*at == 'L') at++;  // Internal linkage.
    const size_t length = parseNumber(at);
    while (isDigit(*at)) at++;
    if (length == 0 || strnlen(at, length) < length) break;
    if (!startsWith(at, "_GLOBAL__N") && !startsWith(at, "_INTERNAL_")) {
      if (name.length() > 0) name.add("::");
      last = name.text() + name.length();
      name.add(at, length);
    }
    at += length;
  } while (nested);
  return last;
}

}  // namespace

bool matchesAny(const char* patterns, const char* name) {
  for (const char* pattern = patterns; pattern != nullptr;) {
    if (matches(pattern, name)) return true;
    pattern = strchr(pattern, '\n');
    if (pattern != nullptr) pattern++;
  }
  return false;
}

PlainName::PlainName(const char* name) {
  TextBuffer(text).add(name);
  for (char* at = strchr(text, '_'); at != nullptr; at = strchr(at + 1, '_')) {
    if ((at[1] == 'v' && isDigit(at[2])) || startsWith(at, "_ptsz") || startsWith(at, "_ptds")) {
      *at = 0;
      return;
    }
  }
}

bool Filter::admits(const char* name) const {
  return (include == nullptr || matchesAny(include, name)) && !matchesAny(exclude, name);
}

bool Filter::admitsKernel(const char* symbol) const {
  char qualified[512];
  TextBuffer name(qualified);
  const char* last = writeQualifiedName(symbol, name);
  const auto listedIn = [&](const char* patterns) {
    return matchesAny(patterns, symbol) || matchesAny(patterns, qualified) || matchesAny(patterns, last);
  };
  return (include == nullptr || listedIn(include)) && !listedIn(exclude);
}

}  // namespace tidemark::cuda
