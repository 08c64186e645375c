/* Starts itself again in every way there is. Each child leaks one block of 700 bytes. */
#include "../cases/case.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

NOINLINE void in_child(void) { keep(malloc(700)); }
NOINLINE void in_parent(void) { keep(malloc(100)); }

static void reap(pid_t child, int expected) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == expected);
  in_parent();
}

int main(int argc, char** argv) {
  if (argc > 1) {
    in_child();
    return strcmp(argv[1], "marked") == 0 && strcmp(getenv("MARK"), "kept") != 0;
  }
  char* again[] = {argv[0], "again", NULL};
  char* marked[] = {argv[0], "marked", NULL};
  char* own_environment[] = {"MARK=kept", "LD_PRELOAD=libm.so.6", NULL};
  pid_t child = vfork(); /* NOLINT */
  if (child == 0) _exit(execv(argv[0], again));
  reap(child, 0);
  if ((child = vfork()) == 0) _exit(execv("/nonexistent", again) == -1 ? 3 : 4); /* NOLINT */
  reap(child, 3 << 8);
  CHECK(posix_spawn(&child, argv[0], NULL, NULL, marked, own_environment) == 0);
  reap(child, 0);
  CHECK(posix_spawnp(&child, argv[0], NULL, NULL, again, NULL) == 0);
  reap(child, 0);
  if ((child = fork()) == 0) _exit(fexecve(open(argv[0], O_RDONLY), marked, own_environment));
  reap(child, 0);
  if ((child = (pid_t)syscall(SYS_fork)) == 0) { /* No fork handler runs. */
    in_child();
    _exit(0);
  }
  reap(child, 0);
  if ((child = fork()) == 0) {
    in_child();
    raise(SIGKILL);
  }
  reap(child, SIGKILL);
  char command[4200];
  snprintf(command, sizeof command, "'%s' again", argv[0]);
  CHECK(system(command) == 0);
}
