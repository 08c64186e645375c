// Masks each text on its input. A text starts with + if it is cut and - if not, and ends in \1.
#include <stdio.h>
#include <stdlib.h>

#include "core/secrets.h"

int main() {
  char* line = nullptr;
  size_t capacity = 0;
  for (ssize_t got = 0; (got = getdelim(&line, &capacity, 1, stdin)) > 0;) {
    // Both have their exact sizes, so that AddressSanitizer sees a step past either end.
    const size_t length = got - 2;
    auto* text = static_cast<char*>(memcpy(malloc(length), line + 1, length));
    const size_t bytes = tidemark::maskSecrets(text, length, *line == '+', nullptr, 0);
    auto* masked = static_cast<char*>(malloc(bytes));
    tidemark::maskSecrets(text, length, *line == '+', masked, bytes);
    fwrite(masked, 1, bytes, stdout);
    putchar(1);
    free(text);
    free(masked);
  }
  free(line);
}
