#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/environment.h"

int main(int, char** words) {
  while (*words != nullptr && strcmp(*words++, "--") != 0) {
  }
  environ = tidemark::takeProgramEnvironment();
  execvp(words[0], words);
  perror(words[0]);
  return 126;
}
