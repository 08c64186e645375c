// Prints its pid, then each signal as it arrives. SIGRTMAX ends it with status 7.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char** words) {
  if (count > 1 && strcmp(words[1], "own-group") == 0) setpgid(0, 0);
  const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGRTMIN, SIGRTMAX};
  sigset_t wanted;
  sigemptyset(&wanted);
  for (int i = 0; i < 6; i++) sigaddset(&wanted, numbers[i]);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  setlinebuf(stdout);
  printf("pid %d\n", getpid());
  alarm(60);
  for (int number = 0; (number = sigwaitinfo(&wanted, NULL)) != SIGRTMAX;) {
    if (number > 0) printf("got %d\n", number);
  }
  return 7;
}
