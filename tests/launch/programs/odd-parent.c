// Starts its arguments with all that a careless launcher would lose.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void lower(int resource, rlim_t soft) {
  struct rlimit limit;
  getrlimit(resource, &limit);
  limit.rlim_cur = soft;
  setrlimit(resource, &limit);
}

int main(int count, char** words) {
  if (count < 2) return 2;
  const int zero = open("/dev/zero", O_RDONLY);
  const int numbers[] = {5, 10, 255, 300};
  for (int i = 0; i < 4; i++) dup2(zero, numbers[i]);

  const int ignored[] = {SIGHUP, SIGINT, SIGPIPE, SIGTTOU, SIGRTMIN + 3};
  for (int i = 0; i < 5; i++) signal(ignored[i], SIG_IGN);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  sigaddset(&blocked, SIGTERM);
  sigprocmask(SIG_SETMASK, &blocked, NULL);

  lower(RLIMIT_NOFILE, 400);
  lower(RLIMIT_STACK, 4 << 20);
  lower(RLIMIT_AS, 400 << 20);
  umask(027);

  static char path[1 << 14] = "PATH=";
  static char home[1 << 12] = "HOME=";
  static char large[120000] = "LARGE=";
  strncat(path, getenv("PATH"), sizeof path - 6);
  strncat(home, getenv("HOME") ? getenv("HOME") : "", sizeof home - 6);
  memset(large + 6, 'x', sizeof large - 7);
  char* environment[] = {"z=first",
                         "odd.name-1=kept",
                         "BASH_FUNC_f%%=() { :\n}",
                         "LATIN1=\xe9",
                         "IFS=x",
                         "OPTIND=7",
                         "NODE_OPTIONS=--no-such-node-flag",
                         "EMPTY=",
                         "PWD=/odd",
                         "tidemark_plan=1",
                         path,
                         home,
                         large,
                         NULL};
  execve(words[1], words + 1, environment);
  return 126;
}
