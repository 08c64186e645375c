// Prints all that a process inherits, but for the variables by which it is recorded.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int startsWith(const char* text, const char* start) { return strncmp(text, start, strlen(start)) == 0; }

static void printBytes(const char* label, const char* text) {
  printf("%s ", label);
  for (const unsigned char* byte = (const unsigned char*)text; *byte; byte++) {
    printf(*byte >= ' ' && *byte < 127 ? "%c" : "<%02x>", *byte);
  }
  printf("\n");
}

int main(int count, char** words) {
  for (int i = 0; i < count; i++) printBytes("argument", words[i]);
  for (int file = 0; file < 400; file++) {
    if (fcntl(file, F_GETFD) >= 0) printf("descriptor %d %x\n", file, fcntl(file, F_GETFL));
  }
  sigset_t blocked;
  sigprocmask(SIG_SETMASK, NULL, &blocked);
  for (int number = 1; number <= SIGRTMAX; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) printf("ignored %d\n", number);
    if (sigismember(&blocked, number) == 1) printf("blocked %d\n", number);
  }
  for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    printf("limit %d %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
  }
  char text[4096];
  printf("umask %o\ngroup %d session %d\nfolder %s\n", umask(0), getpgrp(), getsid(0), getcwd(text, sizeof text));
  for (char** entry = environ; *entry; entry++) {
    if (!startsWith(*entry, "TIDEMARK_") && !startsWith(*entry, "LD_PRELOAD=") &&
        !strstr(*entry, "_INJECTION64_PATH=")) {
      printBytes("variable", *entry);
    }
  }
  while (fgets(text, sizeof text, stdin)) printBytes("input", text);
  return 0;
}
